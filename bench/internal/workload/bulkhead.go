package workload

import (
	"context"
	"runtime"
	"strconv"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func init() { register(bulkheadWorkloads) }

func bulkheadWorkloads() []Workload {
	total := bulkhead.WithTotal(roomy)
	return []Workload{
		bulkheadKeys(),
		sinceEarlier("bulkhead-alone", 500_000, 0,
			Side{"fixed", func(ops int) Sample { return doKeys(newFixed(8), 1, 1, ops, nothing) }},
			Side{"fixed-total", func(ops int) Sample { return doKeys(newFixed(8, total), 1, 1, ops, nothing) }},
			Side{"new-key", func(ops int) Sample { return doKeys(newKeyed(8), 1, 1, ops, nothing) }},
			Side{"key-in-use", func(ops int) Sample { return doKeys(withKeyHeld(newKeyed(8)), 1, 1, ops, nothing) }},
			Side{"key-in-use-total", func(ops int) Sample { return doKeys(withKeyHeld(newKeyed(8, total)), 1, 1, ops, nothing) }},
		),
		sinceEarlier("bulkhead-two-callers", 300_000, 0,
			Side{"one-partition", func(ops int) Sample { return doKeys(newFixed(8), 2, 1, ops, nothing) }},
			Side{"two-keys-total", func(ops int) Sample { return doKeys(newKeyed(8, total), 2, 2, ops, nothing) }},
		),
		sinceEarlier("bulkhead-hand-off", 50_000, 0,
			Side{"one-key", func(ops int) Sample { return doKeys(newKeyed(8), 64, 1, ops, runtime.Gosched) }},
			Side{"16-keys", func(ops int) Sample { return doKeys(newKeyed(2), 128, 16, ops, runtime.Gosched) }},
			Side{"both-stages", func(ops int) Sample {
				return doKeys(newKeyed(2, bulkhead.WithTotal(8)), 128, 16, ops, runtime.Gosched)
			}},
		),
		{Name: "bulkhead-waiting-key", Ops: 1000, Fixed: true, Sides: []Side{{"keyed", waitingKeys}}, Comparisons: []Comparison{{"keyed", Earlier, 0}}},
	}
}

// bulkheadKeys has one caller go round keys that are idle between its calls. With one key a
// shard would find that key's last partition ready for it, which real traffic seldom does.
func bulkheadKeys() Workload {
	over := func(count int) func(int) Sample {
		return func(ops int) Sample {
			b, keys := newKeyed(8), numbered("tenant-", count)
			return callers(1, ops, func(ctx context.Context, _, ops int) {
				key := 0
				for range ops {
					check(b.Do(ctx, keys[key], func(context.Context) error { return nil }))
					if key++; key == count {
						key = 0
					}
				}
			})
		}
	}
	const one, few, many = "1-key", "10k-keys", "100k-keys"
	return Workload{
		Name: "bulkhead-idle-key", Ops: 300_000,
		Sides:       []Side{{one, over(1)}, {few, over(10_000)}, {many, over(100_000)}, {XSync, handling(1, xsyncHandler)}},
		Comparisons: []Comparison{{one, XSync, 0.45}, {few, XSync, 0}, {many, few, flat}, {one, Earlier, 0}, {few, Earlier, 0}},
	}
}

// sinceEarlier compares each side with itself on the earlier commit.
func sinceEarlier(name string, ops int, target float64, sides ...Side) Workload {
	w := Workload{Name: name, Ops: ops, Sides: sides}
	for _, side := range sides {
		w.Comparisons = append(w.Comparisons, Comparison{side.Name, Earlier, target})
	}
	return w
}

// doKeys deals the keys out to n callers, who each hold one unit over and over.
func doKeys(b *bulkhead.Bulkhead, n, keys, ops int, work func()) Sample {
	fn := func(context.Context) error { work(); return nil }
	return callers(n, ops, func(ctx context.Context, caller, ops int) {
		key := strconv.Itoa(caller % keys)
		for range ops {
			check(b.Do(ctx, key, fn))
		}
	})
}

// waitingKeys weighs a key that has one holder and one waiter, with the
// waiter's goroutine but not its stack.
func waitingKeys(keys int) Sample {
	b := newKeyed(1, bulkhead.WithMaxWait(time.Hour))
	before := liveHeap()
	var wait func()
	sample := timed(keys, func() {
		wait = park(keys, func(i int) {
			_, err := b.TryAcquire(strconv.Itoa(i))
			check(err)
			_, err = b.Acquire(context.Background(), strconv.Itoa(i))
			expect(err == permitgate.ErrClosed)
		}).Wait
		for b.Snapshot().Pending < keys {
			runtime.Gosched()
		}
	})
	sample.Extra = map[string]float64{"heap-B/key": (liveHeap() - before) / float64(keys)}
	b.Close()
	wait()
	return sample
}

func nothing() {}

func withKeyHeld(b *bulkhead.Bulkhead) *bulkhead.Bulkhead {
	_, err := b.TryAcquire("0")
	check(err)
	return b
}

func newFixed(capacity int64, opts ...bulkhead.Option) *bulkhead.Bulkhead {
	b, err := bulkhead.New(64, capacity, opts...)
	check(err)
	return b
}

func newKeyed(capacity int64, opts ...bulkhead.Option) *bulkhead.Bulkhead {
	b, err := bulkhead.NewKeyed(capacity, opts...)
	check(err)
	return b
}
