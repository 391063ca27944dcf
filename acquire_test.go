package permitgate_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// Each case also meets as many of the later conditions as it can.
func TestRule04ChecksComeInOrder(t *testing.T) {
	live, dead := t.Context(), deadContext()
	for _, c := range []struct {
		name         string
		weight       int64
		ctx          context.Context
		closed, off  bool
		acquire, try error
	}{
		{"weight", 0, dead, true, true, permitgate.ErrInvalidWeight, permitgate.ErrInvalidWeight},
		{"context", 3, dead, true, true, context.Canceled, permitgate.ErrClosed},
		{"closed", 3, live, true, true, permitgate.ErrClosed, permitgate.ErrClosed},
		{"switched off", 3, live, false, true, permitgate.ErrUnavailable, permitgate.ErrUnavailable},
		{"too heavy", 3, live, false, false, permitgate.ErrTooHeavy, permitgate.ErrTooHeavy},
		{"no room", 2, live, false, false, permitgate.ErrQueueFull, permitgate.ErrUnavailable},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := newGate(t, 2, permitgate.WithQueueCapacity(0))
			hold(t, g, 1)
			if c.off {
				must(t, g.Resize(0))
			}
			if c.closed {
				g.Close()
			}
			before := g.Snapshot()

			wantRefusal(t, c.acquire)(g.AcquireN(c.ctx, c.weight))
			wantRefusal(t, c.try)(g.TryAcquireN(c.weight))
			wantError(t, g.DoN(c.ctx, c.weight, func(context.Context) error {
				t.Error("DoN ran its function without a permit")
				return nil
			}), c.acquire)
			wantEqual(t, "snapshot after failed calls", g.Snapshot(), before)
		})
	}
}

func TestRule04CallerThatDoesNotFitWaitsWhileTheQueueHasAPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithQueueCapacity(2))
		hold(t, g, 1)
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
		enqueue(t, g, 1)
		enqueue(t, g, 1)

		wantRefusal(t, permitgate.ErrQueueFull)(g.Acquire(t.Context()))
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
		wantRefusal(t, permitgate.ErrTooHeavy)(g.AcquireN(t.Context(), 2))
		wantRefusal(t, context.Canceled)(g.Acquire(deadContext()))
		wantCounts(t, g, counts{active: 1, pending: 2})
	})
}

func TestDeadContextIsRefusedEveryTimeThoughUnitsAreFree(t *testing.T) {
	g := newGate(t, 1)
	cancelled, cancel := context.WithCancelCause(t.Context())
	cancel(errBoom)
	expired, stop := context.WithTimeout(t.Context(), -1)
	defer stop()
	for range 1000 {
		wantRefusal(t, context.Canceled)(g.Acquire(cancelled))
		wantRefusal(t, context.DeadlineExceeded)(g.Acquire(expired))
	}
	wantCounts(t, g, counts{available: 1})
}

func TestBadWeightIsRefusedAtOnceWithItsValue(t *testing.T) {
	g := newGate(t, 10)
	for weight, want := range map[int64]error{
		0: permitgate.ErrInvalidWeight, -4: permitgate.ErrInvalidWeight, math.MinInt64: permitgate.ErrInvalidWeight,
		11: permitgate.ErrTooHeavy, math.MaxInt64: permitgate.ErrTooHeavy,
	} {
		_, acquireErr := g.AcquireN(t.Context(), weight)
		_, tryErr := g.TryAcquireN(weight)
		for _, err := range []error{acquireErr, tryErr} {
			wantError(t, err, want)
			wantMessage(t, err, fmt.Sprint(weight))
		}
	}
	wantCounts(t, g, counts{available: 10})
}

func TestActiveCountsUnitsAndPendingCountsWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 10, permitgate.WithQueueCapacity(2))
		p, err := g.AcquireN(t.Context(), 5)
		must(t, err)
		wantCounts(t, g, counts{available: 5, active: 5})
		p.Release()
		wantCounts(t, g, counts{available: 10})

		hold(t, g, 5)
		enqueue(t, g, 9)
		enqueue(t, g, 10)
		wantCounts(t, g, counts{available: 5, active: 5, pending: 2})
	})
}

func TestFormsWithoutAWeightTakeOneUnit(t *testing.T) {
	g := newGate(t, 5)
	_, err := g.Acquire(t.Context())
	must(t, err)
	_, err = g.TryAcquire()
	must(t, err)
	must(t, g.Do(t.Context(), func(context.Context) error {
		wantCounts(t, g, counts{available: 2, active: 3})
		return nil
	}))
	wantCounts(t, g, counts{available: 3, active: 2})
}

func TestFourJobsOnTwoPermitsRunInTwoRounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work = 50 * time.Millisecond
		g := newGate(t, 2, permitgate.WithQueueCapacity(10))
		start := time.Now()
		var began [4]time.Duration
		var jobs sync.WaitGroup
		for id := range began {
			jobs.Go(func() {
				_ = g.Do(t.Context(), func(context.Context) error {
					began[id] = time.Since(start)
					time.Sleep(work)
					return nil
				})
			})
			synctest.Wait()
		}
		jobs.Wait()
		wantEqual(t, "starts on the bubble's clock", began, [4]time.Duration{0, 0, work, work})
		wantCounts(t, g, counts{available: 2})
	})
}

func TestOnlyRefusalsForLoadMatchErrOverloaded(t *testing.T) {
	forLoad := []error{permitgate.ErrUnavailable, permitgate.ErrQueueFull, permitgate.ErrWaitTimeout}
	all := append([]error{permitgate.ErrInvalidConfig, permitgate.ErrInvalidWeight, permitgate.ErrTooHeavy,
		permitgate.ErrReset, permitgate.ErrClosed}, forLoad...)
	for _, err := range all {
		wantEqual(t, fmt.Sprintf("%q is an overload", err), errors.Is(err, permitgate.ErrOverloaded), slices.Contains(forLoad, err))
		for _, other := range all {
			wantEqual(t, fmt.Sprintf("%q matches %q", err, other), errors.Is(err, other), err == other)
		}
	}
}

func TestRule14IsFullWhenPendingReachesTheQueueCapacity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithQueueCapacity(2))
		hold(t, g, 1)
		wantEqual(t, "full with no waiter", g.IsFull(), false)
		first := enqueue(t, g, 1)
		wantEqual(t, "full with one waiter", g.IsFull(), false)
		enqueue(t, g, 1)
		wantEqual(t, "full with two waiters", g.IsFull(), true)

		first.cancel()
		first.fails(t, context.Canceled)
		wantEqual(t, "full after one left", g.IsFull(), false)
		enqueue(t, g, 1)
	})
}

func TestRule14QueueCapacityOfZeroIsAlwaysFullAndRefusesInsteadOfQueueing(t *testing.T) {
	g := newGate(t, 1, permitgate.WithQueueCapacity(0))
	wantEqual(t, "full while idle", g.IsFull(), true)
	_, err := g.Acquire(t.Context())
	must(t, err)
	wantEqual(t, "full while held", g.IsFull(), true)
	wantRefusal(t, permitgate.ErrQueueFull, permitgate.ErrOverloaded)(g.Acquire(t.Context()))
}
