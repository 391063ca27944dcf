package limitertest

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/permitgate/permitgate"
)

var admissions = []promise{
	{"RefusalsComeInTheOrderOfRule4", func(t *trial) {
		t.start(Settings{})
		t.refuse(ended(), weighing(1), context.Canceled) // even with units free
		t.hold(weighing(Capacity))
		t.wantError(t.refusal(t.Context(), weighing(1), t.full()), permitgate.ErrOverloaded)
		t.refuse(t.Context(), weighing(Capacity+1), permitgate.ErrTooHeavy)
		t.refuse(t.Context(), weighing(math.MaxInt64), permitgate.ErrTooHeavy)
		if !t.subject.Bare {
			t.subject.Close(t.limiter)
			t.refuse(t.Context(), weighing(1), permitgate.ErrClosed)
			t.refuse(t.Context(), weighing(Capacity+1), permitgate.ErrClosed)
		}
		t.refuse(ended(), weighing(Capacity+1), context.Canceled)
		t.refuse(ended(), weighing(-1), permitgate.ErrInvalidWeight)
		t.refuse(t.Context(), weighing(math.MinInt64), permitgate.ErrInvalidWeight)
	}},

	{"TheZeroRequestIsOneUnit", func(t *trial) {
		t.start(Settings{})
		permit := t.hold(permitgate.Request{})
		t.wantLevels(1, 0)
		permit.Release()
		t.wantLevels(0, 0)
	}},

	{"WeightsAddUpToTheCapacityAtAnyPriority", func(t *trial) {
		t.start(Settings{})
		heavy := t.hold(permitgate.Request{Weight: Capacity - 1, Key: key, Priority: math.MinInt8})
		t.refuse(t.Context(), permitgate.Request{Weight: 2, Key: key, Priority: math.MaxInt8}, t.full())
		t.hold(weighing(1))
		t.wantLevels(Capacity, 0)
		heavy.Release()
		t.wantLevels(1, 0)
	}},

	{"LevelsShowTheCapacity", func(t *trial) {
		t.start(Settings{QueueCapacity: 7})
		t.hold(weighing(1))
		if l := t.limiter.Levels(); l.Capacity < Capacity || l.Withheld != 0 || l.Lent != 0 || (l.QueueCapacity < 7) != t.subject.Bare {
			t.Fatalf("levels are %+v", l)
		}
	}},

	{"ScreenTakesNothingAndRefusesAsEnterWould", func(t *trial) {
		t.start(Settings{})
		agree := func(weight int64, want error) {
			t.Helper()
			screened := t.limiter.Screen(weighing(weight))
			t.wantError(screened, want)
			if entered := t.refusal(t.Context(), weighing(weight), want); entered.Error() != screened.Error() {
				t.Fatalf("Screen said %q, and Enter %q", screened, entered)
			}
		}
		t.wantError(t.limiter.Screen(permitgate.Request{}), nil)
		t.wantError(t.limiter.Screen(weighing(Capacity)), nil)
		t.wantLevels(0, 0)
		t.hold(weighing(Capacity))
		agree(0, t.full())
		agree(Capacity+1, permitgate.ErrTooHeavy)
		if !t.subject.Bare {
			t.subject.Close(t.limiter)
			agree(Capacity+1, permitgate.ErrClosed)
		}
		agree(-1, permitgate.ErrInvalidWeight)
	}},

	{"ConcurrentCallersNeverExceedTheCapacity", func(t *trial) {
		t.start(Settings{QueueCapacity: 2})
		var held, admitted atomic.Int64
		var callers sync.WaitGroup
		for caller := range int64(8) {
			r := permitgate.Request{Weight: 1 + caller%Capacity, Key: key, Priority: permitgate.Priority(caller % 3)}
			callers.Go(func() {
				for range 100 {
					err := permitgate.Run(t.Context(), t.limiter, r, func(context.Context) error {
						defer held.Add(-r.Weight)
						if n := held.Add(r.Weight); n > Capacity {
							t.Errorf("%d units are held", n)
						}
						admitted.Add(1)
						runtime.Gosched()
						return nil
					})
					if err != nil && !errors.Is(err, permitgate.ErrOverloaded) {
						t.Errorf("refused with %v", err)
					}
				}
			})
		}
		callers.Wait()
		if admitted.Load() == 0 {
			t.Error("nobody was admitted")
		}
		t.wantLevels(0, 0)
	}},

	{"AnUncontendedRunDoesNotAllocate", func(t *trial) {
		t.start(Settings{})
		t.hold(weighing(1)) // so that the key is in use
		ctx, runs := t.Context(), 0
		allocs := testing.AllocsPerRun(200, func() {
			_ = permitgate.Run(ctx, t.limiter, weighing(1), func(context.Context) error { runs++; return nil })
		})
		if allocs > t.subject.Allocs || runs < 200 {
			t.Fatalf("%v allocations a call, and %d calls admitted", allocs, runs)
		}
	}},
}
