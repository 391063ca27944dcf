package workload

import (
	"context"

	xsync "golang.org/x/sync/semaphore"

	"github.com/permitgate/permitgate"
)

func init() { register(func() []Workload { return []Workload{chainOfTwo()} }) }

// chainOfTwo has the peer take two semaphores, one inside the other.
func chainOfTwo() Workload {
	return Workload{
		Name: "chain-of-two", Ops: 300_000,
		Sides: []Side{
			{"gates", handling(1, func(capacity int64) handler {
				return runHandler(permitgate.Chain(newGate(capacity), newGate(capacity)))
			})},
			{"bulkhead-adaptive", handling(1, func(capacity int64) handler {
				return warm(runHandler(permitgate.Chain(newKeyed(capacity), newAdaptive())))
			})},
			{XSync, handling(1, twoXSyncHandler)},
		},
		Comparisons: []Comparison{{"gates", XSync, 0}, {"bulkhead-adaptive", XSync, 0}},
	}
}

//go:noinline
func twoXSyncHandler(capacity int64) handler {
	outer, inner := xsync.NewWeighted(capacity), xsyncHandler(capacity)
	return func(ctx context.Context, n int) (int, error) {
		if err := outer.Acquire(ctx, 1); err != nil {
			return 0, err
		}
		defer outer.Release(1)
		return inner(ctx, n)
	}
}
