package workload

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
)

const backlog = 100_000

// massCancel cancels a whole backlog at once, and times a release made when a
// tenth of it has left.
func massCancel() Workload {
	run := func(hold holdFunc, waiters int) Sample {
		ctx, cancel := context.WithCancel(context.Background())
		release, holding := make(chan struct{}), make(chan struct{})
		var releaseTook time.Duration
		var holder sync.WaitGroup
		holder.Go(func() {
			var start time.Time
			check(hold(context.Background(), 1, func() {
				close(holding)
				<-release
				start = time.Now()
			}))
			releaseTook = time.Since(start)
		})
		<-holding

		var left atomic.Int64
		queued := park(waiters, func(int) {
			expect(hold(ctx, 1, func() {}) != nil)
			if left.Add(1) == int64(waiters/10) {
				close(release)
			}
		})
		runtime.GC()
		sample := timed(waiters, func() {
			cancel()
			queued.Wait()
		})
		holder.Wait()
		sample.Extra = map[string]float64{"release-us": float64(releaseTook) / float64(time.Microsecond)}
		return sample
	}
	return Workload{Name: "mass-cancel", Ops: backlog, Fixed: true, Sides: allSides(1, run), Comparisons: versusPeers(0.7, 0)}
}

// passingHeavy has light callers hand 4 units among them, past heavy waiters
// that all differ in weight. No peer lets a light caller pass.
func passingHeavy() Workload {
	w := Workload{Name: "passing-heavy", Ops: 50_000}
	for _, heavy := range []int{1_000, 10_000, 100_000} {
		w.Sides = append(w.Sides, Side{fmt.Sprint(heavy), func(ops int) Sample {
			g := newGate(2*backlog, permitgate.WithInitialTokens(4))
			hold := holdGate(g)
			defer park(heavy, func(i int) { expect(hold(context.Background(), int64(10+i), func() {}) != nil) }).Wait()
			defer g.Close()
			awaitPending(g, heavy)
			runtime.GC()
			return repeat(16, runtime.Gosched)(hold, ops)
		}})
	}
	w.Comparisons = []Comparison{{"10000", "1000", 0.5}, {"100000", "1000", 0.5}}
	return w
}

// burst queues a backlog behind one holder and lets it through. It weighs the
// heap before, while and after they wait, and times how long after the last
// release the limiter still runs a goroutine: the gate's ends once it is back
// on the fast path.
func burst() Workload {
	run := func(hold holdFunc, waiters int) (sample Sample) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		// The goroutines spend the whole run in a select like a waiter's, so what
		// the runtime keeps for a blocked goroutine is in every weighing.
		begin, end := make(chan struct{}), make(chan struct{})
		block := func(until chan struct{}) {
			select {
			case <-until:
			case <-ctx.Done():
			}
		}
		var asked, served sync.WaitGroup
		asked.Add(waiters)
		served.Add(waiters)
		defer park(waiters, func(int) {
			block(begin)
			asked.Done()
			check(hold(ctx, 1, func() {}))
			served.Done()
			block(end)
		}).Wait()
		defer close(end)

		before, goroutines := liveHeap(), runtime.NumGoroutine()
		var waiting float64
		var released time.Time
		check(hold(ctx, 1, func() {
			close(begin)
			asked.Wait()
			waiting = liveHeap()
			released = time.Now()
		}))
		served.Wait()
		emptied := time.Now()
		for runtime.NumGoroutine() > goroutines {
			runtime.Gosched()
		}
		settled := time.Since(emptied)

		defer runtime.KeepAlive(hold)
		return Sample{
			NsPerOp: float64(emptied.Sub(released)) / float64(waiters),
			Extra: map[string]float64{
				"heap-B/waiter":      (waiting - before) / float64(waiters),
				"heap-kept-B/waiter": (liveHeap() - before) / float64(waiters),
				"settle-us":          float64(settled) / float64(time.Microsecond),
			},
		}
	}
	return Workload{Name: "burst", Ops: backlog, Fixed: true, Sides: allSides(1, run), Comparisons: versusPeers(0, 0)}
}

// liveHeap collects twice, since a sync.Pool's contents survive one collection.
func liveHeap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
