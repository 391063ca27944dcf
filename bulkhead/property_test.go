package bulkhead_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

const maxWait = 3 * time.Second

var letters = []string{"a", "b", "c", "d"}

// A run is a random bulkhead and the calls that have been made on it.
type run struct {
	b        *bulkhead.Bulkhead
	capacity int64
	queue    int
	calls    []*trackedCall
}

type trackedCall struct {
	*caller
	key      string
	weight   int64
	released bool
}

func newRun(t *rapid.T, opts ...bulkhead.Option) *run {
	r := &run{capacity: rapid.Int64Range(1, 4).Draw(t, "capacity"), queue: rapid.IntRange(0, 3).Draw(t, "queue")}
	build := bothTables[rapid.SampledFrom([]string{"fixed", "keyed"}).Draw(t, "table")]
	r.b = build(t, r.capacity, append(opts, bulkhead.WithQueueCapacity(r.queue), bulkhead.WithMaxWait(maxWait))...)
	t.Cleanup(r.b.Close)
	return r
}

func (r *run) acquire(t *rapid.T) *trackedCall {
	c := &trackedCall{key: rapid.SampledFrom(letters).Draw(t, "key"), weight: rapid.Int64Range(1, r.capacity).Draw(t, "weight")}
	c.caller = start(r.b, c.key, c.weight)
	r.calls = append(r.calls, c)
	return c
}

// finish releases a holder, or cancels a waiter.
func (c *trackedCall) finish() {
	if c.done.Load() {
		c.permit.Release()
		c.released = true
	}
	c.cancel()
	synctest.Wait()
}

// drawLive picks a call that holds or waits.
func (r *run) drawLive(t *rapid.T) int {
	var live []int
	for i, c := range r.calls {
		if !c.done.Load() || c.err == nil && !c.released {
			live = append(live, i)
		}
	}
	if len(live) == 0 {
		t.Skip("nobody holds or waits")
	}
	return rapid.SampledFrom(live).Draw(t, "call")
}

func (c *caller) outcome() string {
	if !c.done.Load() {
		return "waiting"
	}
	return strings.TrimSuffix(fmt.Sprint(c.err), ", at the key's own limit") // which a gate does not say
}

// actions weights the steps of a run, so that queues build up between resets.
func actions(acquire, finish, reset, check func(*rapid.T)) map[string]func(*rapid.T) {
	return map[string]func(*rapid.T){
		"acquire": acquire, "acquire again": acquire, "acquire more": acquire, "finish": finish, "finish more": finish,
		"reset or pause": func(t *rapid.T) {
			if rapid.IntRange(0, 3).Draw(t, "choice") == 3 {
				reset(t)
			} else {
				time.Sleep(time.Second)
			}
		},
		"": func(t *rapid.T) {
			synctest.Wait()
			check(t)
		},
	}
}

func TestNoPartitionAndNoTotalIsExceededOrLeftIdle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			total := rapid.Int64Range(1, 8).Draw(t, "total")
			r := newRun(t, bulkhead.WithTotal(total))
			t.Repeat(actions(
				func(t *rapid.T) { r.acquire(t) },
				func(t *rapid.T) { r.calls[r.drawLive(t)].finish() },
				func(t *rapid.T) {
					wantErr(t, r.b.Reset(), nil)
					if synctest.Wait(); slices.ContainsFunc(r.calls, func(c *trackedCall) bool { return !c.done.Load() }) {
						t.Fatalf("a waiter outlasted Reset")
					}
				},
				func(t *rapid.T) { r.checkLimits(t, total) },
			))
			r.b.Close()
			synctest.Wait()
			for _, c := range r.calls {
				c.finish()
			}
			wantIdle(t, r.b)
		})
	})
}

// checkLimits counts by what the callers were told, not by what the bulkhead says.
func (r *run) checkLimits(t *rapid.T, total int64) {
	var sum int64
	held := map[string]int64{}
	var waiters []*trackedCall
	for _, c := range r.calls {
		if !c.done.Load() {
			waiters = append(waiters, c)
		} else if c.err == nil && !c.released {
			sum += c.weight
			held[c.key] += c.weight
		}
		if held[c.key] > r.capacity || sum > total {
			t.Fatalf("%v held, with a capacity of %d and a total of %d", held, r.capacity, total)
		}
	}
	for _, c := range waiters {
		if part, _ := r.b.Partition(c.key); c.weight <= total-sum && c.weight <= part.Available {
			t.Fatalf("a weight of %d waits although it fits %+v and %d of %d", c.weight, part, sum, total)
		}
	}
	wantLoad(t, r.b, sum, len(waiters))
	if drained := r.b.Drain(ended()) == nil; drained != (sum == 0 && len(waiters) == 0) {
		t.Fatalf("drained is %v with %d held and %d waiting", drained, sum, len(waiters))
	}
}

// Every call fares as it would on a gate that only its own key uses, so no flood
// on another key can have delayed or refused it.
func TestWithoutATotalEachKeyFaresAsIfItWereAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			r := newRun(t)
			alone := map[string]*permitgate.Gate{}
			for _, key := range letters {
				g, err := permitgate.New(r.capacity, permitgate.WithQueueCapacity(r.queue), permitgate.WithMaxWait(maxWait))
				wantErr(t, err, nil)
				alone[key] = g
				t.Cleanup(g.Close)
			}
			var twins []*trackedCall
			t.Repeat(actions(
				func(t *rapid.T) {
					c := r.acquire(t)
					twins = append(twins, &trackedCall{caller: cancellable(func(ctx context.Context, twin *caller) {
						twin.permit, twin.err = alone[c.key].AcquireN(ctx, c.weight)
					})})
				},
				func(t *rapid.T) {
					i := r.drawLive(t)
					r.calls[i].finish()
					twins[i].finish()
				},
				func(t *rapid.T) {
					err := r.b.Reset(bulkhead.WithReason(errFailover))
					for _, g := range alone {
						err = errors.Join(err, g.Reset(permitgate.WithReason(errFailover)))
					}
					wantErr(t, err, nil)
				},
				func(t *rapid.T) {
					for i, c := range r.calls {
						if got, want := c.outcome(), twins[i].outcome(); got != want {
							t.Fatalf("call %d is %q, but alone it is %q", i, got, want)
						}
					}
					for key, g := range alone {
						if got, _ := r.b.Partition(key); got.Snapshot != g.Snapshot() {
							t.Fatalf("partition %s is %+v, but alone it is %+v", key, got, g.Snapshot())
						}
					}
				},
			))
		})
	})
}
