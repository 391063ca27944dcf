// Package workload defines what the comparison measures. The benchmarks and the
// compare command both run these definitions.
//
// The compare command also builds this package against an earlier commit, less
// the files that do not compile there. So workloads that need newer API go in a
// file of their own, which adds them to the report with one line:
//
//	func init() { register(bulkheadWorkloads) }
package workload

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/permitgate/permitgate"
)

// The names of the sides that several workloads share.
const (
	Gate      = "gate"
	Adaptive  = "adaptive"
	Semaphore = "semaphore"
	XSync     = "xsync"
	Channel   = "channel"
	Failsafe  = "failsafe"
)

// Earlier is a peer that no workload has to provide: the comparison's own side,
// built against an earlier commit. Its targets are set against [Released].
const Earlier = "earlier"

// noSlower is the target of a path that must stay as fast as it was, within the noise.
const noSlower = 0.95

// flat is the least throughput wanted at ten times the size. Caches account for the rest.
const flat = 0.7

// roomy is more units than any workload's callers hold at once.
const roomy = 1 << 20

// Released is the commit of the last release.
const Released = "6d9cd25"

// A Workload is one job, done by each of several sides.
type Workload struct {
	Name        string
	Ops         int  // operations in one round
	Fixed       bool // Ops is part of the job, and a benchmark must not scale it
	Probed      bool // the compare command also counts what the side Gate sends to its actor
	Sides       []Side
	Comparisons []Comparison
}

// A Side is one way to do the job.
type Side struct {
	Name string
	Run  func(ops int) Sample
}

// A Comparison is the throughput of one side over another's.
type Comparison struct {
	Ours, Peer string
	Target     float64 // the least ratio wanted; 0 only reports
}

// A Sample is one run of one side.
type Sample struct {
	NsPerOp     float64
	AllocsPerOp float64
	Extra       map[string]float64 // by unit, as testing.B.ReportMetric takes them
}

// areas are the registered lists of workloads, in the order of their files' names.
var areas []func() []Workload

func register(area func() []Workload) { areas = append(areas, area) }

// All returns the workloads in the order of the report.
func All() []Workload {
	all := []Workload{
		oneCaller(), twoCallers(), twoCallersWorking(), doDirectly(1), doDirectly(2), heapPermits(),
		capAlone(), capTwoCallers(), observed(),
		refusedTry("refused-try", 0), refusedTry("refused-try-waiters", 8), fullQueue(),
		shortQueue(2, 1, 1), shortQueue(8, 4, 0),
		handOff(64, 1), handOff(64, 8), handOff(1024, 256),
		mixedStrict(), mixedBypass(),
		busyCPUs(), waitingTail(), massCancel(), passingHeavy(), burst(),
	}
	for _, area := range areas {
		all = append(all, area()...)
	}
	return all
}

func versusPeers(xsync, channel float64) []Comparison {
	return []Comparison{{Gate, XSync, xsync}, {Gate, Channel, channel}, {Gate, Failsafe, 0}}
}

// timed measures a job of that many operations.
func timed(ops int, job func()) Sample {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start := time.Now()
	job()
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	return Sample{
		NsPerOp:     float64(elapsed) / float64(ops),
		AllocsPerOp: float64(after.Mallocs-before.Mallocs) / float64(ops),
	}
}

// warmUp brings a self-tuning limiter to the state that it has in a running service. It times
// every call of a route until it has reviewed that route, up to 50 ms after the first.
func warmUp(call func()) {
	const calls = 200
	for range calls {
		call()
	}
	time.Sleep(60 * time.Millisecond)
	for range calls {
		call()
	}
}

// callers shares the operations among goroutines, each with a cancellable
// context of its own, and measures them from a common start.
func callers(n, ops int, loop func(ctx context.Context, caller, ops int)) Sample {
	each := max(1, ops/n)
	start := make(chan struct{})
	var ready, done sync.WaitGroup
	ready.Add(n)
	for caller := range n {
		done.Go(func() {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel()
			ctx.Done() // makes the channel now, so that no side is charged for it
			ready.Done()
			<-start
			loop(ctx, caller, each)
		})
	}
	ready.Wait()
	return timed(each*n, func() {
		close(start)
		done.Wait()
	})
}

// park starts goroutines that each run wait, and returns once all are blocked.
func park(n int, wait func(i int)) (done *sync.WaitGroup) {
	done = launch(n, wait)
	time.Sleep(5 * time.Millisecond) // the peers cannot say how many wait
	return done
}

// launch starts goroutines that each run wait, and returns once all have begun.
func launch(n int, wait func(i int)) (done *sync.WaitGroup) {
	done = new(sync.WaitGroup)
	var started sync.WaitGroup
	started.Add(n)
	for i := range n {
		done.Go(func() {
			started.Done()
			wait(i)
		})
	}
	started.Wait()
	return done
}

// percentile sorts the durations, and returns the one at that fraction in
// microseconds.
func percentile(durations []time.Duration, fraction float64) float64 {
	slices.Sort(durations)
	return float64(durations[int(fraction*float64(len(durations)-1))]) / float64(time.Microsecond)
}

func numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = prefix + strconv.Itoa(i)
	}
	return names
}

func newGate(capacity int64, opts ...permitgate.Option) *permitgate.Gate {
	g, err := permitgate.New(capacity, opts...)
	check(err)
	return g
}

// check and expect stop a run in which a side did not do the job it was set.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func expect(ok bool) {
	if !ok {
		panic("workload: a call had the wrong outcome")
	}
}
