package workload

import (
	"context"
	"runtime"
	"sync"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
)

func init() { register(oversizeWorkloads) }

func oversizeWorkloads() []Workload {
	return []Workload{{
		Name: "adaptive-runs-alone", Ops: 60, Fixed: true,
		Sides:       []Side{{"250", runningAlone(250)}, {"2000", runningAlone(2000)}},
		Comparisons: []Comparison{{"2000", "250", 0.5}},
	}}
}

// runningAlone admits some of that many waiters, whose weights differ and are all above
// the limit. Their work teaches the limiter nothing, so the limit stays.
func runningAlone(waiters int) func(ops int) Sample {
	return func(ops int) Sample {
		l, err := adaptive.New(adaptive.WithInitialLimit(16), adaptive.WithQueueCapacity(waiters))
		check(err)
		_, holder, err := permitgate.Acquire(context.Background(), l, permitgate.Request{})
		check(err)
		admitted := make(chan *permitgate.Permit, waiters)
		var done sync.WaitGroup
		defer done.Wait()
		defer l.Close()
		for i := range waiters {
			done.Go(func() {
				if _, permit, err := permitgate.Acquire(context.Background(), l, permitgate.Request{Weight: int64(100 + i)}); err == nil {
					admitted <- permit
				}
			})
		}
		for l.Snapshot().Pending < waiters {
			runtime.Gosched()
		}
		return timed(ops, func() {
			for range min(ops, 60) { // after 64 admissions the limiter sheds the others
				holder.Release()
				holder = <-admitted
			}
		})
	}
}
