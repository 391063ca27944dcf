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
	return []Workload{rankedHandOff("ranked-64-on-1", 64, 1), rankedHandOff("ranked-64-on-8", 64, 8), puttingOut()}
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
	// A refusal is a wait and a wake-up too, and here there are several for each admission.
	shedding := side(unranked, permitgate.WithShedding())
	perAdmission := func(ops int) Sample { return shedding(ops / 4) }
	perAnswer := func(ops int) Sample {
		sample := perAdmission(ops)
		answers := 1 + sample.Extra[shedPerAdmission]
		sample.NsPerOp, sample.AllocsPerOp = sample.NsPerOp/answers, sample.AllocsPerOp/answers
		return sample
	}
	return Workload{
		Name: name, Ops: 64_000,
		Sides: []Side{
			{"plain", side(unranked)},
			{"fixed-priorities", side(byCaller)},
			{"drawn-priorities", side(byLot)},
			{"shedding-answers", perAnswer},
			{"shedding-admissions", perAdmission},
		},
		Comparisons: []Comparison{
			{"fixed-priorities", "plain", 0.7}, {"drawn-priorities", "plain", 0.7},
			{"shedding-answers", "plain", 0.66}, {"shedding-admissions", "plain", 0},
		},
	}
}

const shedPerAdmission = "shed/admission"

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
	sample.Extra = map[string]float64{shedPerAdmission: float64(shed.Load()) / float64(total)}
	return sample
}

// puttingOut has calls of a high priority take the places of a batch of low ones
// in a full queue, behind a crowd of the priorities between.
func puttingOut() Workload {
	return atEachCrowd("queue-put-out", func(crowd, ops int) Sample {
		g := newGate(1, permitgate.WithInitialTokens(0), permitgate.WithQueueCapacity(crowd+batch))
		wait := func(ctx context.Context, priority int, want error) {
			_, err := g.Enter(ctx, permitgate.Request{Priority: permitgate.Priority(priority)})
			expect(errors.Is(err, want))
		}
		defer gather(g, crowd, func(i int) { wait(context.Background(), i%200-100, permitgate.ErrClosed) })()
		return inBatches(ops, func() Sample {
			ctx, cancel := context.WithCancel(context.Background())
			start := make(chan struct{})
			low := launch(batch, func(int) { wait(ctx, -128, permitgate.ErrQueueFull) })
			high := launch(batch, func(int) {
				<-start
				wait(ctx, 127, context.Canceled)
			})
			defer high.Wait()
			defer cancel()
			awaitPending(g, crowd+batch)
			return timed(batch, func() {
				close(start)
				low.Wait()
			})
		})
	})
}
