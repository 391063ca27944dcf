package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/permitgate/permitgate"
)

func init() { register(tracking) }

// tracking sets a tracked call against three stack captures in the caller's own
// frame, at the top of a goroutine and about as deep as a handler behind some
// middleware. A capture costs by the frame, and the gate's two also have to unwind
// the library's, which weigh most on a shallow stack.
func tracking() []Workload {
	return []Workload{trackedAt(0), trackedAt(20), {
		Name: "tracked-release-in-any-order", Ops: 100_000, Fixed: true,
		Sides:       []Side{{"1000", shuffledReleases(1_000)}, {"100000", shuffledReleases(100_000)}},
		Comparisons: []Comparison{{"100000", "1000", 0.5}},
	}}
}

// shuffledReleases times only the releases, of that many holders at a time.
func shuffledReleases(holders int) func(int) Sample {
	return func(ops int) (mean Sample) {
		g, permits := newGate(int64(holders), permitgate.WithTracking()), make([]*permitgate.Permit, holders)
		batches := max(1, ops/holders)
		for range batches {
			for _, i := range rand.Perm(holders) {
				permits[i], _ = g.TryAcquire()
			}
			mean.NsPerOp += timed(holders, func() {
				for _, permit := range permits {
					permit.Release()
				}
			}).NsPerOp / float64(batches)
		}
		return mean
	}
}

func trackedAt(depth int) Workload {
	longHold := permitgate.WithLongHold(time.Hour, func(permitgate.Holder) {})
	return Workload{
		Name: fmt.Sprint("tracked-depth-", depth), Ops: 10_000,
		Sides: []Side{
			{"tracking", trackedPairs(depth, permitgate.WithTracking())},
			{"long-hold", trackedPairs(depth, longHold)},
			{"3-in-caller", threeCaptures(depth)},
		},
		Comparisons: []Comparison{{"tracking", "3-in-caller", 1}, {"long-hold", "3-in-caller", 1}},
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
		var kept []uintptr // on the heap, where anything that tracks has to keep it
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
