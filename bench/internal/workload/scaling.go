package workload

import (
	"context"
	"fmt"
	"runtime"
	"strconv"

	xsync "golang.org/x/sync/semaphore"

	"github.com/permitgate/permitgate"
)

func init() { register(scalingWorkloads) }

func scalingWorkloads() []Workload {
	return []Workload{
		scaling("unlimited", func() permitgate.Limiter { return permitgate.Chain() }), // the most that the machine allows
		scaling(XSync, func() permitgate.Limiter { return xsyncLimiter{xsync.NewWeighted(roomy)} }),
		scaling(Gate, func() permitgate.Limiter { return newGate(roomy) }),
		scaling(Adaptive, func() permitgate.Limiter { return newAdaptive() }),
		scaling("bulkhead-keyed", func() permitgate.Limiter { return newKeyed(roomy) }),
		scaling("bulkhead-hashed", func() permitgate.Limiter { return newFixed(roomy) }),
	}
}

// scaling compares a limiter's throughput on 2, 4, 8 and up to all processors with that on
// one. Each processor has one caller, with a key of its own. The callers work in and between
// their holds, as in an empty loop one caller would keep the shared cache lines to itself.
func scaling(name string, newLimiter func() permitgate.Limiter) Workload {
	w := Workload{Name: "scaling-" + name, Ops: 100_000}
	work := func(context.Context) error {
		compute(200)
		return nil
	}
	for _, processors := range processorCounts(runtime.GOMAXPROCS(0)) {
		side := fmt.Sprintf("%d-cpu", processors)
		w.Sides = append(w.Sides, Side{side, func(ops int) Sample {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(processors))
			l := newLimiter()
			warmUp(func() { check(permitgate.Run(context.Background(), l, permitgate.Request{}, work)) })
			return callers(processors, ops*processors, func(ctx context.Context, caller, ops int) {
				request := permitgate.Request{Key: strconv.Itoa(caller)}
				for range ops {
					check(permitgate.Run(ctx, l, request, work))
					compute(200)
				}
			})
		}})
		if processors > 1 {
			w.Comparisons = append(w.Comparisons, Comparison{side, w.Sides[0].Name, 0})
		}
	}
	return w
}

// processorCounts returns the powers of two below most, and then most.
func processorCounts(most int) (counts []int) {
	for n := 1; n < most; n *= 2 {
		counts = append(counts, n)
	}
	return append(counts, most)
}

// An xsyncLimiter lets the peer be called as the others are.
type xsyncLimiter struct{ *xsync.Weighted }

func (l xsyncLimiter) Enter(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
	if err := l.Acquire(ctx, 1); err != nil {
		return permitgate.Grant{}, err
	}
	return permitgate.Grant{Owner: l}, nil
}

func (l xsyncLimiter) Finish(permitgate.Request, int64, error) { l.Release(1) }
