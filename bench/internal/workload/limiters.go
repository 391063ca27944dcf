package workload

import (
	"context"
	"runtime"

	"github.com/failsafe-go/failsafe-go/bulkhead"
	xsync "golang.org/x/sync/semaphore"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/semaphore"
)

// A holdFunc acquires, works and releases. The contended workloads reach every
// side through one, so all pay for the same two indirect calls.
//
// The constructors are not inlined, because the compiler does not inline calls
// inside the closure of a function that was.
type holdFunc func(ctx context.Context, weight int64, work func()) error

//go:noinline
func holdGate(g *permitgate.Gate) holdFunc {
	return func(ctx context.Context, weight int64, work func()) error {
		permit, err := g.AcquireN(ctx, weight)
		if err != nil {
			return err
		}
		work()
		permit.Release()
		return nil
	}
}

//go:noinline
func holdXSync(s *xsync.Weighted) holdFunc {
	return func(ctx context.Context, weight int64, work func()) error {
		if err := s.Acquire(ctx, weight); err != nil {
			return err
		}
		work()
		s.Release(weight)
		return nil
	}
}

// holdSemaphore repeats holdXSync, since sharing it would make the calls indirect.
//
//go:noinline
func holdSemaphore(s *semaphore.Weighted) holdFunc {
	return func(ctx context.Context, weight int64, work func()) error {
		if err := s.Acquire(ctx, weight); err != nil {
			return err
		}
		work()
		s.Release(weight)
		return nil
	}
}

//go:noinline
func holdChannel(slots chan struct{}) holdFunc {
	return func(ctx context.Context, _ int64, work func()) error {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		work()
		<-slots
		return nil
	}
}

//go:noinline
func holdFailsafe(b bulkhead.Bulkhead[struct{}]) holdFunc {
	return func(ctx context.Context, _ int64, work func()) error {
		if err := b.AcquirePermit(ctx); err != nil {
			return err
		}
		work()
		b.ReleasePermit()
		return nil
	}
}

// A job runs on whichever limiter it is given.
type job func(hold holdFunc, ops int) Sample

// weightedSides runs a job on the limiters that have weights.
func weightedSides(capacity int64, run job, opts ...permitgate.Option) []Side {
	return []Side{
		{Gate, func(ops int) Sample { return run(holdGate(newGate(capacity, opts...)), ops) }},
		{XSync, func(ops int) Sample { return run(holdXSync(xsync.NewWeighted(capacity)), ops) }},
	}
}

// allSides runs a job whose weights are all 1 on every limiter.
func allSides(capacity int64, run job) []Side {
	return append(weightedSides(capacity, run),
		Side{Channel, func(ops int) Sample { return run(holdChannel(make(chan struct{}, capacity)), ops) }},
		Side{Failsafe, func(ops int) Sample { return run(holdFailsafe(bulkhead.New[struct{}](uint(capacity))), ops) }},
	)
}

func awaitPending(g *permitgate.Gate, waiters int) {
	for g.Pending() < waiters {
		runtime.Gosched()
	}
}
