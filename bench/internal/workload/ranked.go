package workload

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync/atomic"

	"github.com/permitgate/permitgate"
)

func init() { register(rankedWorkloads) }

func rankedWorkloads() []Workload {
	return []Workload{rankedHandOff("ranked-64-on-1", 64, 1), rankedHandOff("ranked-64-on-8", 64, 8)}
}

// A ranking gives a call its priority, from its caller and a random number.
type ranking func(caller int, random uint64) permitgate.Priority

var threePriorities = [...]permitgate.Priority{permitgate.PriorityLow, permitgate.PriorityNormal, permitgate.PriorityHigh}

func unranked(int, uint64) permitgate.Priority          { return permitgate.PriorityNormal }
func byCaller(caller int, _ uint64) permitgate.Priority { return threePriorities[caller%3] }
func byLot(_ int, random uint64) permitgate.Priority    { return threePriorities[random%3] }

// rankedHandOff is the price of each order of service, against the plain one.
func rankedHandOff(name string, n int, capacity int64) Workload {
	side := func(rank ranking, opts ...permitgate.Option) func(int) Sample {
		return func(ops int) Sample { return admit(newGate(capacity, opts...), n, ops, rank) }
	}
	return Workload{
		Name: name, Ops: 64_000,
		Sides: []Side{
			{"plain", side(unranked)},
			{"fixed-priorities", side(byCaller)},
			{"drawn-priorities", side(byLot)},
			{"shedding", side(unranked, permitgate.WithShedding())},
		},
		Comparisons: []Comparison{{"fixed-priorities", "plain", 0.7}, {"drawn-priorities", "plain", 0.7}, {"shedding", "plain", 0.5}},
	}
}

// admit has n callers hand off until they have been admitted that often between
// them. With a share each, the favoured would finish early and the queue would
// not stand. A caller that is shed asks again, and only admissions count.
func admit(l permitgate.Limiter, n, ops int, rank ranking) Sample {
	total := int64(max(1, ops/n) * n)
	var admitted, shed atomic.Int64
	work := func(context.Context) error {
		admitted.Add(1)
		runtime.Gosched()
		return nil
	}
	sample := callers(n, ops, func(ctx context.Context, caller, _ int) {
		lots := rand.NewPCG(uint64(caller), 0)
		for admitted.Load() < total {
			if err := permitgate.Run(ctx, l, permitgate.Request{Priority: rank(caller, lots.Uint64())}, work); err != nil {
				expect(errors.Is(err, permitgate.ErrShed))
				shed.Add(1)
			}
		}
	})
	sample.Extra = map[string]float64{"shed/op": float64(shed.Load()) / float64(total)}
	return sample
}
