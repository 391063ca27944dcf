package semaphore_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/semaphore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A call is an Acquire on its own goroutine, inside a synctest bubble.
type call struct {
	cancel context.CancelFunc
	err    error
}

var errWaiting = errors.New("still waiting")

func acquire(t *testing.T, s *semaphore.Weighted, n int64) *call {
	ctx, cancel := context.WithCancel(t.Context())
	c := &call{cancel: cancel, err: errWaiting}
	go func() { c.err = s.Acquire(ctx, n) }()
	synctest.Wait()
	return c
}

func (c *call) want(t *testing.T, want error) {
	t.Helper()
	synctest.Wait()
	if c.err != want {
		t.Fatalf("Acquire: got %v, want %v", c.err, want)
	}
}

func holding(t *testing.T, size, held int64) *semaphore.Weighted {
	t.Helper()
	s := semaphore.NewWeighted(size)
	if !s.TryAcquire(held) {
		t.Fatalf("a new semaphore of size %d refused %d", size, held)
	}
	return s
}

// wantFree checks that exactly n units can be taken, and puts them back.
func wantFree(t *testing.T, s *semaphore.Weighted, n int64) {
	t.Helper()
	if !s.TryAcquire(n) {
		t.Fatalf("fewer than %d units are free", n)
	}
	if s.TryAcquire(1) {
		t.Fatalf("more than %d units are free", n)
	}
	s.Release(n)
}

func wantPanic(t *testing.T, want string, fn func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := recover(); got != want {
			t.Errorf("panic: got %#v, want %q", got, want)
		}
	}()
	fn()
}

const overRelease = "semaphore: released more than held"

func TestNobodyPassesAWaiterThatDoesNotFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := holding(t, 3, 2)
		heavy, light, weightless := acquire(t, s, 3), acquire(t, s, 1), acquire(t, s, 0)
		if s.TryAcquire(1) || s.TryAcquire(0) {
			t.Fatal("a try passed the waiters")
		}

		s.Release(1)
		heavy.want(t, errWaiting)
		light.want(t, errWaiting)

		s.Release(1)
		heavy.want(t, nil)
		weightless.want(t, errWaiting)

		s.Release(3)
		light.want(t, nil)
		weightless.want(t, nil)
		wantFree(t, s, 2)
	})
}

func TestACallerThatReleasesAndAcquiresAgainGoesBehindTheWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := holding(t, 1, 1)
		waiter := acquire(t, s, 1)
		s.Release(1)
		again := acquire(t, s, 1)
		waiter.want(t, nil)
		again.want(t, errWaiting)
	})
}

func TestCancellingTheOldestWaiterServesThoseItBlocked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := holding(t, 2, 1)
		heavy, fits, last := acquire(t, s, 2), acquire(t, s, 1), acquire(t, s, 1)
		heavy.cancel()
		heavy.want(t, context.Canceled)
		fits.want(t, nil)
		last.want(t, errWaiting)
	})
}

func TestAWeightOfZeroIsAdmittedAsSoonAsItIsTheOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := holding(t, 1, 1)
		acquire(t, s, 0).want(t, nil)

		oldest, weightless := acquire(t, s, 1), acquire(t, s, 0)
		weightless.want(t, errWaiting)
		oldest.cancel()
		weightless.want(t, nil)
	})
}

func TestAWeightAboveTheSizeWaitsForItsContextAndBlocksNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := semaphore.NewWeighted(2)
		hopeless := acquire(t, s, 3)
		wantFree(t, s, 2)
		hopeless.want(t, errWaiting)
		hopeless.cancel()
		hopeless.want(t, context.Canceled)
	})
}

func TestAnEndedContextIsRefusedEvenWithUnitsFree(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("a cause, which is not returned"))
	for size := range int64(3) {
		s := semaphore.NewWeighted(size)
		for i := range int64(1000) {
			if err := s.Acquire(ctx, i%4); err != context.Canceled {
				t.Fatalf("size %d, weight %d: got %v", size, i%4, err)
			}
		}
		wantFree(t, s, size)
	}
}

func TestSizeZeroAdmitsOnlyAWeightOfZero(t *testing.T) {
	for name, s := range map[string]*semaphore.Weighted{"made": semaphore.NewWeighted(0), "zero value": {}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				hopeless := acquire(t, s, 1)
				acquire(t, s, 0).want(t, nil)
				wantFree(t, s, 0)
				wantPanic(t, overRelease, func() { s.Release(1) })
				hopeless.want(t, errWaiting)
			})
		})
	}
}

func TestNegativeNumbersPanic(t *testing.T) {
	for _, n := range []int64{-1, math.MinInt64} {
		wantPanic(t, "semaphore: size < 0", func() { semaphore.NewWeighted(n) })
		for _, s := range []*semaphore.Weighted{{}, semaphore.NewWeighted(1), semaphore.NewWeighted(math.MaxInt64)} {
			wantPanic(t, "semaphore: n < 0", func() { _ = s.Acquire(t.Context(), n) })
			wantPanic(t, "semaphore: n < 0", func() { s.TryAcquire(n) })
			wantPanic(t, "semaphore: n < 0", func() { s.Release(n) })
		}
	}
}

func TestReleasingMoreThanIsHeldPanicsAndNeverRaisesTheSize(t *testing.T) {
	for _, n := range []int64{2, 4, math.MaxInt64} {
		s := holding(t, 3, 1)
		wantPanic(t, overRelease, func() { s.Release(n) })
		wantFree(t, s, 3)
	}
}

func TestReleasingMoreThanIsHeldPanicsWhileOthersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := holding(t, 3, 1)
		first, second := acquire(t, s, 3), acquire(t, s, 1)
		wantPanic(t, overRelease, func() { s.Release(2) })
		first.want(t, nil)
		second.want(t, errWaiting)
	})
}

func TestTheLargestSizeDoesNotWrapAround(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := holding(t, math.MaxInt64, 1)
		all := acquire(t, s, math.MaxInt64)
		all.want(t, errWaiting)
		s.Release(1)
		all.want(t, nil)
		wantFree(t, s, 0)
		s.Release(math.MaxInt64)
		wantFree(t, s, math.MaxInt64)
	})
}

func TestUncontendedCallsDoNotAllocate(t *testing.T) {
	s, ctx := semaphore.NewWeighted(2), t.Context()
	allocs := testing.AllocsPerRun(100, func() {
		if s.Acquire(ctx, 1) != nil || !s.TryAcquire(1) || s.TryAcquire(1) {
			t.Fatal("want two admissions and a refusal")
		}
		s.Release(2)
	})
	if allocs != 0 {
		t.Errorf("got %v allocations", allocs)
	}
}
