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
	}}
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
