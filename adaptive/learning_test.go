package adaptive_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
)

func TestTheLimitFollowsTheBackendDownAndUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLimiter(t), newBackend(30)
		defer press(l, 100, b.serve)()
		for _, workers := range []int64{30, 6, 30} {
			b.workers.Store(workers)
			time.Sleep(100 * hold)
			wantUsualLimit(t, l, 2*hold, workers*2/3, workers*5/3)
		}
	})
}

func TestTheLimitComesDownToABackendThatRefusesMostCalls(t *testing.T) {
	for _, first := range []int64{16, 64} {
		synctest.Test(t, func(t *testing.T) {
			l := newLimiter(t, adaptive.WithInitialLimit(first))
			var calls atomic.Int64
			defer press(l, 80, func(ctx context.Context) error {
				if calls.Add(1) > 4 {
					calls.Add(-1)
					return lasting(permitgate.ErrOverloaded)(ctx)
				}
				defer calls.Add(-1)
				return lasting(nil)(ctx)
			})()
			time.Sleep(100 * hold)
			wantUsualLimit(t, l, 4*hold, 2, 10)
		})
	}
}

func TestTheLimitGrowsToFitCallsThatComeAndGoInBatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, adaptive.WithInitialLimit(64))
		for range 30 {
			var batch sync.WaitGroup
			for i := range time.Duration(80) { // no two end at once, so every run is the same
				batch.Go(func() {
					_ = l.Do(t.Context(), func(context.Context) error { time.Sleep(hold + i*time.Microsecond); return nil })
				})
				time.Sleep(time.Nanosecond)
			}
			batch.Wait()
		}
		wantLimit(t, l, 78, 130) // it need not rise for under 3% of calls
	})
}

func TestTheLimitStopsAtItsBounds(t *testing.T) {
	for workers, want := range map[int64][2]int64{1: {10, 12}, 1000: {17, 20}} { // probes go on
		synctest.Test(t, func(t *testing.T) {
			l := newLimiter(t, adaptive.WithMinLimit(10), adaptive.WithMaxLimit(20), adaptive.WithInitialLimit(14))
			defer press(l, 40, newBackend(workers).serve)()
			time.Sleep(300 * hold)
			wantLimit(t, l, want[0], want[1])
		})
	}
}

func TestTheLimitHoldsStillWhileNobodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t)
		defer press(l, 10, newBackend(2).serve)()
		time.Sleep(500 * hold)
		wantLimit(t, l, 16, 16)
	})
}

func TestAPanicReleasesAndIsNoSample(t *testing.T) {
	l := newLimiter(t, adaptive.WithOverloadTest(func(error) bool { return true }))
	for range 500 {
		wantPanic(t, func() { _ = l.Do(t.Context(), func(context.Context) error { panic("work") }) })
	}
	if s := l.Snapshot(); s.Active != 0 || s.Limit != 16 {
		t.Errorf("got %+v", s)
	}
}

func TestAPanicInTheOverloadTestLeaksNothing(t *testing.T) {
	l := newLimiter(t, adaptive.WithMaxLimit(1), adaptive.WithQueueCapacity(0),
		adaptive.WithOverloadTest(func(error) bool { panic("test") }))
	for range 2 {
		wantPanic(t, func() { _ = l.Do(t.Context(), func(context.Context) error { return context.Canceled }) })
	}
}

func wantPanic(t *testing.T, f func()) {
	t.Helper()
	defer func() {
		if recover() == nil {
			t.Fatal("no panic")
		}
	}()
	f()
}

func TestTheUsersTestReplacesTheDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, adaptive.WithOverloadTest(func(error) bool { return false }))
		defer press(l, 40, lasting(context.DeadlineExceeded))()
		time.Sleep(100 * hold)
		wantLimit(t, l, 16, 100)
	})
}

func TestTheLimitRecoversFromAnOutageAndSaysWhyItMoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t)
		stop := press(l, 40, lasting(permitgate.ErrOverloaded))
		time.Sleep(30 * hold)
		stop()
		if got := l.Levels(); got.Capacity != 1 || got.Reason != "overload" {
			t.Fatalf("after the outage, got %+v", got)
		}
		defer press(l, 40, lasting(nil))()
		time.Sleep(150 * hold)
		wantLimit(t, l, 40, 70)
		if got := l.Snapshot().Reason; got != adaptive.ReasonDemand {
			t.Errorf("the reason is %q", got)
		}
	})
}

func TestALimitAtWhichEveryClientHangsUpComesDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLimiter(t), newBackend(2)
		defer crowd(40, func() error {
			ctx, hangUp := context.WithCancel(context.Background())
			defer time.AfterFunc(4*hold, hangUp).Stop()
			return l.Do(ctx, b.serve)
		})()
		time.Sleep(100 * hold)
		wantUsualLimit(t, l, 6*hold, 1, 7) // at 8 nothing succeeds
	})
}

func TestWorkThatOnlyComputesIsSeenToQueue(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t)
		for range 20 {
			wantError(t, l.Do(t.Context(), lasting(nil)), nil)
		}
		seen := make(chan int64)
		for range 10 {
			go func() {
				var active int64
				_ = l.Do(t.Context(), func(context.Context) error { active = l.Snapshot().Active; return nil })
				seen <- active
			}()
		}
		var most int64
		for range 10 {
			most = max(most, <-seen)
		}
		if most < 2 {
			t.Error("ten runnable calls were admitted one at a time")
		}
	})
}

// On the real clock a call that loses its processor is slow, and the controller may then
// have to add to its pool of records.
func TestNoAllocationInAnUncontendedCall(t *testing.T) {
	for name, opts := range map[string][]adaptive.Option{"sampled": nil, "always timed": {adaptive.WithMaxLimit(2)}} {
		synctest.Test(t, func(t *testing.T) {
			l := newLimiter(t, opts...)
			hundreds := func() {
				time.Sleep(time.Second) // so that a review is due
				for range 300 {
					_ = l.Do(t.Context(), query)
					_ = permitgate.Run(t.Context(), l, permitgate.Request{}, query)
				}
			}
			hundreds()
			if allocs := testing.AllocsPerRun(10, hundreds); allocs != 0 {
				t.Errorf("%s: %v allocations in 600 calls", name, allocs)
			}
		})
	}
}

func TestOnlyOverloadLowersTheLimit(t *testing.T) {
	for result, lowers := range map[error]bool{
		context.DeadlineExceeded: true, permitgate.ErrOverloaded: true, permitgate.ErrShed: true,
		permitgate.ErrKeyLimit: false, context.Canceled: false, permitgate.ErrNoResult: false, errors.New("no such row"): false,
	} {
		t.Run(result.Error(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newLimiter(t)
				defer press(l, 40, lasting(fmt.Errorf("wrapped: %w", result)))()
				if time.Sleep(100 * hold); lowers {
					wantLimit(t, l, 1, 1)
				} else {
					wantLimit(t, l, 16, 100)
				}
			})
		})
	}
}

func TestARouteThatIsNeverReadyChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t)
		for range 300 {
			wantError(t, l.Do(t.Context(), lasting(permitgate.ErrOverloaded)), permitgate.ErrOverloaded)
			time.Sleep(time.Second)
		}
		wantLimit(t, l, 16, 16)
	})
}

func TestCallsThatGiveNoResultAreNotLimitedAndTheReasonSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t)
		defer crowd(60, func() error {
			_, permit, err := permitgate.Acquire(context.Background(), l, permitgate.Request{})
			defer permit.Release()
			time.Sleep(hold)
			return err
		})()
		time.Sleep(2 * time.Second)
		if s := l.Snapshot(); s.Pending != 0 || s.Reason != adaptive.ReasonNoResults {
			t.Errorf("got %+v", s)
		}
	})
}

func TestOneHungCallDoesNotMakeAnOutageLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t)
		defer take(t, l, 1).Release()
		var down atomic.Bool
		var served atomic.Int64
		defer press(l, 10, func(context.Context) error {
			if time.Sleep(hold); down.Load() {
				return permitgate.ErrOverloaded
			}
			served.Add(1)
			return nil
		})()
		time.Sleep(3 * hold) // too soon for the hung call to have stopped counting
		down.Store(true)
		time.Sleep(2 * time.Second)
		down.Store(false)
		time.Sleep(3 * time.Second)
		served.Store(0)
		if time.Sleep(10 * hold); served.Load() < 90 {
			t.Errorf("%d calls of 100 were served: %+v", served.Load(), l.Snapshot())
		}
	})
}

func TestScreeningWithNoQueueDoesNotMakeAnOutageLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, r := newLimiter(t, adaptive.WithQueueCapacity(0)), permitgate.Request{Route: "search"}
		var served atomic.Int64
		run := func(d time.Duration, result error) {
			defer crowd(10, func() error {
				if err := l.Screen(r); err != nil {
					return err
				}
				return permitgate.Run(context.Background(), l, r, func(context.Context) error {
					time.Sleep(hold)
					served.Add(1)
					return result
				})
			})()
			time.Sleep(d)
		}
		run(5*time.Second, nil)
		run(2*time.Second, permitgate.ErrOverloaded)
		wantLimit(t, l, 1, 1)
		_, hung, err := permitgate.Acquire(t.Context(), l, r)
		wantError(t, err, nil)
		defer hung.Release()
		served.Store(0)
		if run(3*time.Second, nil); served.Load() < 100 {
			t.Errorf("%d calls were served after the outage: %+v", served.Load(), l.Snapshot())
		}
	})
}
