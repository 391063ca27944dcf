package semaphore_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestAWaiterCancelledAsTheHolderReleasesLeaksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := holding(t, 1, 1)
		for range 500 {
			racing, next := acquire(t, s, 1), acquire(t, s, 1)
			go racing.cancel()
			s.Release(1)
			synctest.Wait()
			if racing.err == nil {
				next.want(t, errWaiting)
				s.Release(1)
			} else {
				racing.want(t, context.Canceled)
			}
			next.want(t, nil)
			wantFree(t, s, 0)
		}
	})
}

func TestExactlyOneOfManyTriesWinsTheLastUnit(t *testing.T) {
	s := holding(t, 10, 9)
	var wins atomic.Int64
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			if s.TryAcquire(1) {
				wins.Add(1)
			}
		})
	}
	callers.Wait()
	if wins.Load() != 1 {
		t.Errorf("%d tries won", wins.Load())
	}
}

// The race detector checks the unguarded variable, so this also shows that a
// release happens before the admission that it allows.
func TestMixedWeightsAndCancellationsNeverExceedTheSize(t *testing.T) {
	const size = 4
	s := holding(t, size, 0)
	var held atomic.Int64
	var exclusiveTurns int
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for i := range 500 {
				n := rand.Int64N(size + 1)
				ctx, cancel := context.WithCancel(t.Context())
				if i%3 == 0 {
					go cancel()
				}
				if s.TryAcquire(n) || s.Acquire(ctx, n) == nil {
					if now := held.Add(n); now > size {
						t.Errorf("%d units held", now)
					}
					if n == size {
						exclusiveTurns++
					}
					runtime.Gosched()
					held.Add(-n)
					s.Release(n)
				}
				cancel()
			}
		})
	}
	callers.Wait()
	if exclusiveTurns == 0 {
		t.Error("the heaviest weight was never served")
	}
	wantFree(t, s, size)
}
