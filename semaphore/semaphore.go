// Package semaphore is a weighted semaphore with the API and the behaviour of
// golang.org/x/sync/semaphore v0.25.0. Code written for that package needs only
// its import path changed, and gains most when nobody waits. New code is better
// served by package permitgate, which adds a bounded queue, priorities, permits
// that release only once, resizing and a snapshot.
//
// While callers wait it owns one goroutine. Otherwise it departs from x/sync in
// three corners:
//
//   - When the oldest waiter gives up while every unit is held, waiters of
//     weight 0 right behind it are admitted at once. In x/sync they sleep until
//     the next Release.
//   - A Release that panics for being too large has returned the units that were
//     held, and no more. In x/sync it leaves a negative count, so a program that
//     recovers can go on to exceed the size.
//   - A semaphore keeps channels, so one that is used in a testing/synctest bubble
//     must be used in that bubble alone, or the runtime stops the program.
package semaphore

import (
	"context"

	"github.com/permitgate/permitgate/actor"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/setting"
)

// A Weighted bounds the combined weight of its holders. Waiters are served
// strictly in arrival order: nobody passes one that does not fit yet, not even
// with a weight of 0.
//
// The zero Weighted has a size of 0. Do not copy a Weighted.
type Weighted struct {
	size   int64
	engine actor.Engine // unusable while size is 0, when nothing is ever held or queued
}

// NewWeighted returns a semaphore of size n. It panics if n is negative.
func NewWeighted(n int64) *Weighted {
	if n < 0 {
		panic("semaphore: size < 0")
	}
	s := &Weighted{size: n}
	s.engine.Init(setting.Gate{Rules: ledger.Rules{Capacity: n, QueueCapacity: ledger.Unbounded, MaxBypass: 0}})
	return s
}

// Acquire takes n units, and waits for them if it has to. If ctx ends first, or
// has ended already, it returns ctx.Err() and holds nothing.
//
// A weight above the size is never granted: the call waits for ctx to end, and
// holds up nobody. A negative weight panics.
func (s *Weighted) Acquire(ctx context.Context, n int64) error {
	if !s.ordinary(n) {
		checkWeight(n)
		if n > s.size {
			<-ctx.Done()
			return ctx.Err()
		}
		if s.size == 0 {
			return ctx.Err()
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if !s.engine.FastAcquire(n) {
		if err := s.engine.Acquire(ctx, n, 0, 0); err != nil {
			return err
		}
	}
	// x/sync checks under its lock, so a caller never gets units that were
	// released after its context ended. One may have done so since the check above.
	err := ctx.Err()
	if err != nil {
		s.Release(n)
	}
	return err
}

// TryAcquire takes n units if they are free and nobody waits, and reports
// whether it did. A negative weight panics.
func (s *Weighted) TryAcquire(n int64) bool {
	if !s.ordinary(n) {
		checkWeight(n)
		if n > s.size || s.size == 0 {
			return n == 0
		}
	}
	if s.engine.FastRefuse(n) {
		return false
	}
	return s.engine.FastAcquire(n) || s.engine.TryAcquire(n) == nil
}

// Release returns n units. It panics if n is negative or more than is held.
func (s *Weighted) Release(n int64) {
	if !s.ordinary(n) {
		checkWeight(n)
		if n == 0 {
			return
		}
		if s.size == 0 {
			panic(overRelease)
		}
	}
	if !s.engine.FastRelease(n) && !s.engine.Release(n) {
		panic(overRelease)
	}
}

const overRelease = "semaphore: released more than held"

// ordinary reports whether 1 <= n <= size. With this one comparison the fast
// paths rule out a negative weight, a hopeless one and the zero Weighted.
func (s *Weighted) ordinary(n int64) bool { return uint64(n-1) < uint64(s.size) }

func checkWeight(n int64) {
	if n < 0 {
		panic("semaphore: n < 0")
	}
}
