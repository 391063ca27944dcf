package workload

import (
	"context"
	"fmt"
	"runtime"

	"github.com/permitgate/permitgate"
)

// What is done to a queue should cost the same however long the queue is.

func init() { register(queueWorkloads) }

func queueWorkloads() []Workload {
	return []Workload{
		queueing("queue-join", func(joining, _ Sample) Sample { return joining }),
		queueing("queue-leave", func(_, leaving Sample) Sample { return leaving }),
		harmlessShrink(),
	}
}

// batch is how many calls join, leave or are put out in one timing.
const batch = 250

// atEachCrowd compares a job behind 100,000 waiters with the same behind 1,000.
func atEachCrowd(name string, run func(crowd, ops int) Sample) Workload {
	w := Workload{Name: name, Ops: 20 * batch, Fixed: true, Comparisons: []Comparison{{"100000", "1000", 0.5}}}
	for _, crowd := range []int{1_000, 100_000} {
		w.Sides = append(w.Sides, Side{fmt.Sprint(crowd), func(ops int) Sample { return run(crowd, ops) }})
	}
	return w
}

// gather queues a crowd, which waits until dismiss closes the gate.
func gather(g *permitgate.Gate, crowd int, wait func(i int)) (dismiss func()) {
	done := launch(crowd, wait)
	awaitPending(g, crowd)
	runtime.GC()
	return func() {
		g.Close()
		done.Wait()
	}
}

// inBatches averages as many batches as make up the operations.
func inBatches(ops int, run func() Sample) (mean Sample) {
	batches := max(1, ops/batch)
	for range batches {
		sample := run()
		mean.NsPerOp += sample.NsPerOp / float64(batches)
		mean.AllocsPerOp += sample.AllocsPerOp / float64(batches)
	}
	return mean
}

// fruitless is a wait of that weight which has to fail.
func fruitless(ctx context.Context, g *permitgate.Gate, weight int64) {
	_, err := g.AcquireN(ctx, weight)
	expect(err != nil)
}

// queueing times batches of calls that join a crowd and then leave it, and
// reports the one half that is wanted.
func queueing(name string, wanted func(joining, leaving Sample) Sample) Workload {
	return atEachCrowd(name, func(crowd, ops int) Sample {
		g := newGate(8, permitgate.WithInitialTokens(0))
		defer gather(g, crowd, func(i int) { fruitless(context.Background(), g, 1+int64(i%8)) })()
		return inBatches(ops, func() Sample {
			ctx, cancel := context.WithCancel(context.Background())
			start := make(chan struct{})
			done := launch(batch, func(i int) {
				<-start
				fruitless(ctx, g, 1+int64(i%8))
			})
			joining := timed(batch, func() {
				close(start)
				awaitPending(g, crowd+batch)
			})
			return wanted(joining, timed(batch, func() {
				cancel()
				done.Wait()
			}))
		})
	})
}

// harmlessShrink lowers the capacity again and again, never below a waiter's weight.
func harmlessShrink() Workload {
	w := atEachCrowd("queue-shrink", func(crowd, ops int) Sample {
		g := newGate(int64(8+ops), permitgate.WithInitialTokens(0))
		defer gather(g, crowd, func(i int) { fruitless(context.Background(), g, 1+int64(i%8)) })()
		sample := timed(ops, func() {
			for i := range ops {
				check(g.Resize(int64(7 + ops - i)))
			}
		})
		expect(g.Pending() == crowd)
		return sample
	})
	w.Ops = 2 * batch
	return w
}
