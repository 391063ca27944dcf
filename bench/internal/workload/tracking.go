package workload

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/permitgate/permitgate"
)

func init() { register(tracking) }

// tracking sets a tracked call against three stack captures, at the top of a
// goroutine and about as deep as a handler behind some middleware. A capture
// costs by the frame, so it matters whether it starts in the gate, as one that
// sees every admission must, or in the caller.
func tracking() []Workload {
	return []Workload{trackedAt(0), trackedAt(20)}
}

func trackedAt(depth int) Workload {
	longHold := permitgate.WithLongHold(time.Hour, func(permitgate.Holder) {})
	var kept []uintptr // on the heap, where anything that tracks has to keep it
	capturing := permitgate.Observer{OnAdmit: func(permitgate.AdmitEvent) {
		for range 3 {
			kept = make([]uintptr, 32)
			expect(runtime.Callers(1, kept) > depth)
		}
	}}
	return Workload{
		Name: fmt.Sprint("tracked-depth-", depth), Ops: 10_000,
		Sides: []Side{
			{"tracking", trackedPairs(depth, permitgate.WithTracking())},
			{"long-hold", trackedPairs(depth, longHold)},
			{"3-in-gate", trackedPairs(depth, permitgate.WithObserver(capturing))},
			{"3-in-caller", threeCaptures(depth)},
		},
		Comparisons: []Comparison{{"tracking", "3-in-gate", 1}, {"long-hold", "3-in-gate", 1}, {"tracking", "3-in-caller", 0}},
	}
}

//go:noinline
func trackedPairs(depth int, opt permitgate.Option) func(int) Sample {
	return func(ops int) Sample {
		g := newGate(1, opt)
		return callers(1, ops, func(ctx context.Context, _, ops int) {
			descend(depth, func() {
				for range ops {
					permit, err := g.Acquire(ctx)
					check(err)
					permit.Release()
				}
			})
		})
	}
}

func threeCaptures(depth int) func(int) Sample {
	return func(ops int) Sample {
		var kept []uintptr
		return callers(1, ops, func(_ context.Context, _, ops int) {
			descend(depth, func() {
				for range 3 * ops {
					kept = make([]uintptr, 32)
					expect(runtime.Callers(1, kept) > depth)
				}
			})
		})
	}
}

// descend calls fn from that many frames further down the stack.
func descend(frames int, fn func()) {
	if frames == 0 {
		fn()
		return
	}
	descend(frames-1, fn)
}
