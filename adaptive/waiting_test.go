package adaptive_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
)

func TestACallerHeavierThanTheLimitRunsAlone(t *testing.T) {
	for _, weight := range []int64{17, 1000, math.MaxInt64} {
		synctest.Test(t, func(t *testing.T) {
			l := newLimiter(t, adaptive.WithInitialLimit(16))
			take(t, l, weight).Release() // on an idle gate

			light := take(t, l, 1)
			heavy := start(t.Context(), l, permitgate.Request{Weight: weight})
			light.Release()
			behind := start(t.Context(), l, permitgate.Request{})
			if s := l.Snapshot(); s.Active != weight || s.Pending != 1 {
				t.Fatalf("got %+v, want %d units active and one waiter", s, weight)
			}
			wantLimit(t, l, 16, 16)
			wantError(t, <-heavy, nil)
			wantError(t, <-behind, nil)
		})
	}
}

func TestHeavyCallersAreServedThroughAnOverloadOfLightOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t)
		defer press(l, 60, newBackend(8).serve)()
		time.Sleep(100 * hold)
		for range 12 {
			// Like the light callers, it is sometimes refused, and then asks again.
			for began := time.Now(); l.DoN(t.Context(), 70, lasting(nil)) != nil; time.Sleep(hold / 3) {
				if time.Since(began) > 1000*hold {
					t.Fatal("the heavy caller is never served")
				}
			}
			time.Sleep(10 * hold)
		}
		wantUsualLimit(t, l, 2*hold, 1, 20)
	})
}

func TestAStreamOfHeavyCallersDoesNotStarveLightOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, adaptive.WithInitialLimit(4), adaptive.WithQueueCapacity(100))
		unsampled := lasting(permitgate.ErrNoResult) // so that the limit stays
		defer crowd(20, func() error { return l.DoN(context.Background(), 50, unsampled) })()
		var served atomic.Int64
		defer crowd(40, func() error {
			return l.Do(context.Background(), func(ctx context.Context) error { served.Add(1); return unsampled(ctx) })
		})()
		time.Sleep(300 * hold)
		if served.Load() < 120 {
			t.Errorf("%d light calls were served", served.Load())
		}
	})
}

func TestTheLimitGrowsWhenEveryCallerOutweighsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLimiter(t), newBackend(8)
		defer crowd(30, func() error { return l.DoN(context.Background(), 1<<20, b.serve) })()
		time.Sleep(300 * hold)
		wantUsualLimit(t, l, 4*hold, 6<<20, 14<<20)
	})
}

// A lateContext ends without waking anybody, so its waiter finds out when granted.
type lateContext struct {
	context.Context
	ended atomic.Bool
}

func (c *lateContext) Err() error {
	if c.ended.Load() {
		return context.Canceled
	}
	return nil
}

func TestAHeavyWaiterIsLetInWhenAGrantAheadOfItIsGivenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, ctx := newLimiter(t, adaptive.WithInitialLimit(16)), &lateContext{Context: t.Context()}
		holder := take(t, l, 16)
		light := start(ctx, l, permitgate.Request{Priority: permitgate.PriorityHigh})
		heavy := start(t.Context(), l, permitgate.Request{Weight: 50})
		ctx.ended.Store(true)
		holder.Release()
		wantError(t, <-light, context.Canceled)
		wantError(t, <-heavy, nil)
	})
}

func TestEveryWeightIsAnsweredWhileTheLimitMovesAndCallersLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLimiter(t), newBackend(4)
		var calls atomic.Int64
		stop := crowd(30, func() error {
			ctx, n := context.Background(), calls.Add(1)
			if n%3 == 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, hold)
				defer cancel()
			}
			return l.DoN(ctx, []int64{1, 1, 1, 1, 3, 9, 40}[n%7], b.serve)
		})
		time.Sleep(400 * hold)
		stop() // the bubble panics if a waiter is stranded
		if s := l.Snapshot(); s.Active != 0 || s.Pending != 0 || s.Capacity != s.Limit {
			t.Errorf("got %+v", s)
		}
	})
}

func TestAWaiterWhoseTurnComesTooLateIsRefused(t *testing.T) {
	for deadline, want := range map[time.Duration]error{6 * hold: permitgate.ErrShed, 9 * hold: nil} {
		synctest.Test(t, func(t *testing.T) {
			var admitted int
			var refusal error
			l := newLimiter(t, adaptive.WithMaxLimit(1), adaptive.WithObserver(permitgate.Observer{
				OnAdmit:  func(permitgate.AdmitEvent) { admitted++ },
				OnRefuse: func(e permitgate.RefuseEvent) { refusal = e.Err },
			}))
			search := permitgate.Request{Route: "search"}
			wantError(t, permitgate.Run(t.Context(), l, search, lasting(nil)), nil)
			_, holder, err := permitgate.Acquire(t.Context(), l, search)
			wantError(t, err, nil)
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			waiter := start(ctx, l, search)
			time.Sleep(5 * hold)
			holder.Release()
			wantError(t, <-waiter, want)
			wantError(t, refusal, want)
			if (admitted == 3) != (want == nil) || l.Snapshot().Active != 0 {
				t.Errorf("observers saw %d admissions, and the state is %+v", admitted, l.Snapshot())
			}
		})
	}
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	for want, opts := range map[string][]adaptive.Option{
		"WithMinLimit must be at least 1, got 0":           {adaptive.WithMinLimit(0)},
		"WithMaxLimit must be at least 1, got -1":          {adaptive.WithMaxLimit(-1)},
		"WithInitialLimit must be at least 1, got 0":       {adaptive.WithInitialLimit(0)},
		"WithMaxLimit must be at least the least limit, 5": {adaptive.WithMaxLimit(4), adaptive.WithMinLimit(5)},
		"WithInitialLimit must be from 1 to 4, got 5":      {adaptive.WithInitialLimit(5), adaptive.WithMaxLimit(4)},
		"WithInitialLimit must be from 6":                  {adaptive.WithInitialLimit(5), adaptive.WithMinLimit(6)},
		"WithOverloadTest needs a function":                {adaptive.WithOverloadTest(nil)},
		"WithQueueCapacity must be at least 0, got -1":     {adaptive.WithQueueCapacity(-1)},
		"WithMaxWait must be positive":                     {adaptive.WithMaxWait(0)},
		"option 1 of 1 is nil":                             {nil},
	} {
		l, err := adaptive.New(opts...)
		wantError(t, err, permitgate.ErrInvalidConfig)
		if l != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v and %q, want nil and %q", l, err, want)
		}
	}
}

func TestTheFirstLimitIsTheDefaultOrTheNearestBound(t *testing.T) {
	wantLimit(t, newLimiter(t, adaptive.WithMaxLimit(3)), 3, 3)
	wantLimit(t, newLimiter(t, adaptive.WithMinLimit(50)), 50, 50)
}

func TestDoNRefusesAWeightOfZero(t *testing.T) {
	wantError(t, newLimiter(t).DoN(t.Context(), 0, query), permitgate.ErrInvalidWeight)
}

func TestCloseFailsWaitersAndDrainAwaitsHolders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, began := newLimiter(t, adaptive.WithInitialLimit(16)), time.Now()
		holder, waiter := start(t.Context(), l, permitgate.Request{}), start(t.Context(), l, permitgate.Request{Weight: 50})
		l.Close()
		wantError(t, <-waiter, permitgate.ErrClosed)
		wantError(t, l.Drain(t.Context()), nil)
		if took := time.Since(began); took != hold {
			t.Errorf("the drain ended after %v", took)
		}
		wantError(t, <-holder, nil)
	})
}

func TestTheQueueIsShortOnlyWhileWaitersRunOutOfTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, adaptive.WithMinLimit(4), adaptive.WithMaxLimit(4))
		var refused atomic.Int64
		stop := crowd(100, func() error {
			ctx, cancel := context.WithTimeout(context.Background(), 10*hold)
			defer cancel()
			err := l.Do(ctx, lasting(nil))
			if errors.Is(err, permitgate.ErrQueueFull) {
				refused.Add(1)
			}
			return err
		})
		time.Sleep(200 * hold)
		if pending := l.Snapshot().Pending; refused.Load() == 0 || pending > 20 {
			t.Errorf("under overload %d callers were refused at once, and %d wait", refused.Load(), pending)
		}
		stop()

		for range 100 {
			wantError(t, l.Do(t.Context(), lasting(nil)), nil)
		}
		var burst []<-chan error
		for range 100 {
			burst = append(burst, start(t.Context(), l, permitgate.Request{}))
		}
		for _, result := range burst {
			wantError(t, <-result, nil)
		}
	})
}

func TestFinishingACopyOfAGrantDoesNotBreakLaterCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t)
		grant, err := l.Enter(t.Context(), permitgate.Request{})
		wantError(t, err, nil)
		copied := grant
		grant.Finish(nil)
		copied.Finish(nil)
		for range 100 {
			wantError(t, l.Do(t.Context(), lasting(nil)), nil)
		}
	})
}
