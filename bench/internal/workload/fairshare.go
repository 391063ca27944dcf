package workload

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"sync"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func init() { register(fairShareWorkloads) }

func fairShareWorkloads() []Workload {
	return []Workload{{
		Name: "bulkhead-fair-grant", Ops: 100_000,
		Sides:       []Side{{"100", fairGrants(100)}, {"10000", fairGrants(10_000)}},
		Comparisons: []Comparison{{"10000", "100", 0.5}},
	}, {
		Name: "bulkhead-fair-grant-past-heavy", Ops: 5_000,
		Sides:       []Side{{"10000", grantsPastHeavy(10_000)}, {"40000", grantsPastHeavy(40_000)}},
		Comparisons: []Comparison{{"40000", "10000", 0.8}},
	}}
}

// grantsPastHeavy has two light callers take turns with the one free unit of a total.
// That many waiters of their key, who never fit, stand ahead of them.
func grantsPastHeavy(waiters int) func(ops int) Sample {
	return func(ops int) Sample {
		b := newKeyed(1<<20, bulkhead.WithTotal(2), bulkhead.WithFairShare(nil),
			bulkhead.WithQueueCapacity(permitgate.Unbounded), bulkhead.WithMaxBypass(permitgate.Unbounded))
		_, err := b.TryAcquire("stuck")
		check(err)
		var heavy sync.WaitGroup
		defer heavy.Wait()
		defer b.Close()
		for range waiters {
			heavy.Go(func() { _, _ = b.AcquireN(context.Background(), "key", 2) })
		}
		for b.Snapshot().Pending < waiters {
			runtime.Gosched()
		}
		return callers(2, ops, func(ctx context.Context, _, ops int) {
			for range ops {
				check(b.Do(ctx, "key", func(context.Context) error { runtime.Gosched(); return nil }))
			}
		})
	}
}

// fairGrants passes a total of one unit round that many waiting keys, with a
// caller each. The clock starts once all of them wait.
func fairGrants(keys int) func(ops int) Sample {
	return func(ops int) Sample {
		b := newKeyed(1, bulkhead.WithTotal(1), bulkhead.WithFairShare(nil))
		opener, err := b.TryAcquire("opener")
		check(err)
		left, finished := ops, make(chan struct{})
		count := func(context.Context) error {
			if left--; left == 0 {
				close(finished)
			}
			return nil
		}
		var done sync.WaitGroup
		for i := range keys {
			done.Go(func() {
				var err error
				for key := strconv.Itoa(i); err == nil; {
					err = b.Do(context.Background(), key, count)
				}
				expect(errors.Is(err, permitgate.ErrClosed))
			})
		}
		for b.Snapshot().Pending < keys {
			runtime.Gosched()
		}
		defer done.Wait()
		defer b.Close()
		return timed(ops, func() {
			opener.Release()
			<-finished
		})
	}
}
