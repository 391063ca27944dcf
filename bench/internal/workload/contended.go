package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/semaphore"
)

// repeat has n callers hold one unit over and over.
func repeat(n int, work func()) job {
	return func(hold holdFunc, ops int) Sample {
		return callers(n, ops, func(ctx context.Context, _, ops int) {
			for range ops {
				check(hold(ctx, 1, work))
			}
		})
	}
}

func handOff(n int, capacity int64) Workload {
	run := repeat(n, runtime.Gosched)
	dropIn := func(ops int) Sample { return run(holdSemaphore(semaphore.NewWeighted(capacity)), ops) }
	return Workload{
		Name: fmt.Sprintf("hand-off-%d-on-%d", n, capacity), Ops: 100_000, Probed: true,
		Sides:       append(allSides(capacity, run), Side{Semaphore, dropIn}),
		Comparisons: append(versusPeers(1.1, 0.9), Comparison{Gate, Earlier, noSlower}, Comparison{Semaphore, XSync, 1}),
	}
}

// shortQueue is a hand-off with too few waiters for the actor to plan ahead.
func shortQueue(n int, capacity int64, overXSync float64) Workload {
	return Workload{
		Name: fmt.Sprintf("hand-off-%d-on-%d", n, capacity), Ops: 100_000, Probed: true,
		Sides:       allSides(capacity, repeat(n, runtime.Gosched)),
		Comparisons: append(versusPeers(overXSync, 0), Comparison{Gate, Earlier, noSlower}),
	}
}

// compute stands in for a caller's own work, at about a nanosecond a step.
func compute(steps int) {
	x := uint64(steps)
	for range steps {
		x = x*6364136223846793005 + 1
	}
	runtime.KeepAlive(x)
}

// twoCallersWorking has room for both callers, and work between their calls. A
// back-off that flatters an empty loop would show its price here.
func twoCallersWorking() Workload {
	work := func() { compute(100) }
	run := func(hold holdFunc, ops int) Sample {
		return callers(2, ops, func(ctx context.Context, _, ops int) {
			for range ops {
				check(hold(ctx, 1, work))
				work()
			}
		})
	}
	return Workload{Name: "two-callers-working", Ops: 500_000, Sides: allSides(2, run), Comparisons: versusPeers(0, 0)}
}

const mixedCapacity = 16

// mixedWeights has 64 callers draw a weight from 1 to 8 for each call.
func mixedWeights(hold holdFunc, ops int) Sample {
	return callers(64, ops, func(ctx context.Context, caller, ops int) {
		weights := rand.NewPCG(uint64(caller), 0)
		for range ops {
			check(hold(ctx, 1+int64(weights.Uint64()%8), runtime.Gosched))
		}
	})
}

func mixedStrict() Workload {
	return Workload{
		Name: "mixed-strict", Ops: 100_000,
		Sides:       weightedSides(mixedCapacity, mixedWeights, permitgate.WithMaxBypass(0)),
		Comparisons: []Comparison{{Gate, XSync, 1}, {Gate, Earlier, 0}},
	}
}

// mixedBypass is like for like only against the mutex: x/sync lets nobody pass.
func mixedBypass() Workload {
	const mutex = "passing-mutex"
	passing := func(ops int) Sample { return mixedWeights(holdPassing(&passingSemaphore{free: mixedCapacity}), ops) }
	return Workload{
		Name: "mixed-bypass", Ops: 100_000, Probed: true,
		Sides:       append(weightedSides(mixedCapacity, mixedWeights), Side{mutex, passing}),
		Comparisons: []Comparison{{Gate, mutex, 0}, {Gate, XSync, 0}, {Gate, Earlier, 0}},
	}
}

// waitingTail times every wait of a hand-off, to show that nobody is starved.
func waitingTail() Workload {
	const n = 64
	run := func(hold holdFunc, ops int) Sample {
		waits := make([][]time.Duration, n)
		for caller := range waits {
			waits[caller] = make([]time.Duration, max(1, ops/n))
		}
		sample := callers(n, ops, func(ctx context.Context, caller, _ int) {
			var asked time.Time
			var wait time.Duration
			work := func() {
				wait = time.Since(asked)
				runtime.Gosched()
			}
			for i := range waits[caller] {
				asked = time.Now()
				check(hold(ctx, 1, work))
				waits[caller][i] = wait
			}
		})
		all := slices.Concat(waits...)
		sample.Extra = map[string]float64{
			"wait-p50-us": percentile(all, 0.5), "wait-p99-us": percentile(all, 0.99),
			"wait-p99.9-us": percentile(all, 0.999), "wait-max-us": percentile(all, 1),
		}
		return sample
	}
	return Workload{Name: "waiting-tail", Ops: 100_000, Sides: allSides(8, run), Comparisons: versusPeers(0, 0)}
}

// busyCPUs has every grant compete with other work for a processor. A hand-off
// lasts from the k-th release to the admission that fills its place.
func busyCPUs() Workload {
	const n, capacity = 256, 64
	run := func(hold holdFunc, ops int) Sample {
		defer keepBusy(16)()
		total := max(1, ops/n) * n
		admissions, releases := make([]time.Duration, total), make([]time.Duration, total)
		var next atomic.Int64
		start := time.Now()
		sample := repeat(n, func() {
			i := next.Add(1) - 1
			admissions[i] = time.Since(start)
			time.Sleep(time.Millisecond)
			releases[i] = time.Since(start)
		})(hold, ops)

		slices.Sort(admissions)
		slices.Sort(releases)
		handOffs := admissions[capacity:]
		for k := range handOffs {
			handOffs[k] -= releases[k]
		}
		sample.Extra = map[string]float64{
			"hand-off-p50-us": percentile(handOffs, 0.5), "hand-off-p99-us": percentile(handOffs, 0.99),
		}
		return sample
	}
	return Workload{Name: "busy-cpus", Ops: 2_560, Sides: allSides(capacity, run), Comparisons: append(versusPeers(0.95, 0), Comparison{Gate, Earlier, 0})}
}

// keepBusy starts goroutines that compute for 50 to 500 µs and sleep briefly.
func keepBusy(n int) (stop func()) {
	var stopped atomic.Bool
	var done sync.WaitGroup
	for i := range n {
		done.Go(func() {
			spans := rand.NewPCG(uint64(i), 0)
			for !stopped.Load() {
				span := time.Duration(50+spans.Uint64()%451) * time.Microsecond
				for start := time.Now(); time.Since(start) < span; {
					compute(100)
				}
				time.Sleep(50 * time.Microsecond)
			}
		})
	}
	return func() {
		stopped.Store(true)
		done.Wait()
	}
}
