package adaptive_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
)

func run(l *adaptive.Limiter, r permitgate.Request, work func(context.Context) error) error {
	return permitgate.Run(context.Background(), l, r, work)
}

func TestIdleStreamsKeepNobodyOut(t *testing.T) {
	for _, route := range []string{"", "/events"} {
		synctest.Test(t, func(t *testing.T) {
			l, began := newLimiter(t), time.Now()
			for range 200 {
				_, permit, err := permitgate.Acquire(t.Context(), l, permitgate.Request{Route: route})
				wantError(t, err, nil)
				defer permit.Release()
			}
			wantError(t, l.Do(t.Context(), query), nil)
			if took := time.Since(began); took > 5*time.Second {
				t.Errorf("200 streams and a call took %v to start", took)
			}
		})
	}
}

func TestAnOverloadedRouteMakesNoOtherWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLimiter(t), newBackend(4)
		defer crowd(100, func() error { return run(l, permitgate.Request{Route: "busy"}, b.serve) })()
		time.Sleep(200 * hold)
		if calls := b.calls.Load(); calls > 20 {
			t.Errorf("the busy route has %d calls on 4 workers", calls)
		}
		began := time.Now()
		for range 50 {
			wantError(t, run(l, permitgate.Request{Route: "calm"}, lasting(nil)), nil)
		}
		if took := time.Since(began); took != 50*hold {
			t.Errorf("50 calls of another route took %v", took)
		}
	})
}

func TestCallsWithNoRouteAreToldApartByWhetherTheyHaveADeadline(t *testing.T) {
	l := newLimiter(t)
	timed, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	wantError(t, l.Do(t.Context(), query), nil)
	wantError(t, l.Do(timed, query), nil)
	wantError(t, permitgate.Run(timed, l, permitgate.Request{Route: "named"}, query), nil)
	var names []string
	for _, r := range l.Routes() {
		names = append(names, r.Name)
	}
	if want := []string{"", "(with a deadline)", "named"}; !slices.Equal(names, want) {
		t.Errorf("got the routes %q, want %q", names, want)
	}
}

func TestTheGreatestLimitAndTheQueuesBoundHoldOverAllRoutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, adaptive.WithMaxLimit(3), adaptive.WithQueueCapacity(2))
		var results []<-chan error
		for i := range 6 {
			results = append(results, start(t.Context(), l, permitgate.Request{Route: fmt.Sprint(i % 4)}))
		}
		if s := l.Snapshot(); s.Active != 3 || s.Pending != 2 || s.Limit != 3 {
			t.Errorf("got %+v", s)
		}
		for _, result := range results[:5] {
			wantError(t, <-result, nil)
		}
		wantError(t, <-results[5], permitgate.ErrQueueFull)
		wantError(t, l.Drain(t.Context()), nil)
	})
}

func TestInventedRoutesGetABoundedNumberOfLimitsAndMakeWayLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, adaptive.WithInitialLimit(1))
		wantError(t, run(l, permitgate.Request{Route: strings.Repeat("long", 1000)}, query), nil)
		wantLimit(t, l, 1, 1)
		for i := range 2000 {
			wantError(t, run(l, permitgate.Request{Route: fmt.Sprint(i)}, query), nil)
		}
		wantLimit(t, l, 512, 513) // the sum of the routes' limits
		time.Sleep(time.Minute)
		wantError(t, run(l, permitgate.Request{Route: "late"}, query), nil)
		wantLimit(t, l, 1, 2)
	})
}

func TestKeysAreServedByTheirSharesHoweverManyCallersTheyHave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shares := map[string]int64{"gold": 3, "plain": 0}
		l := newLimiter(t, adaptive.WithMaxLimit(8), adaptive.WithFairShare(func(key string) int64 { return shares[key] }))
		var gold, plain atomic.Int64
		counting := func(key string, served *atomic.Int64) func() error {
			return func() error { served.Add(1); return run(l, permitgate.Request{Key: key}, lasting(nil)) }
		}
		defer crowd(20, counting("gold", &gold))()
		defer crowd(100, counting("plain", &plain))()
		time.Sleep(20 * hold)
		gold.Store(0)
		plain.Store(0)
		time.Sleep(100 * hold)
		if ratio := float64(gold.Load()) / float64(plain.Load()); ratio < 2.7 || ratio > 3.3 {
			t.Errorf("gold made %d calls, and plain %d", gold.Load(), plain.Load())
		}
	})
}

func TestABatchIsSlowedAndNeverRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLimiter(t, adaptive.WithoutShedding()), newBackend(2)
		var crowded atomic.Int64
		var batch sync.WaitGroup
		for range 400 {
			batch.Go(func() {
				if err := l.Do(t.Context(), func(ctx context.Context) error {
					if b.calls.Load() > 16 {
						crowded.Add(1)
					}
					defer b.calls.Add(-1)
					time.Sleep(time.Second * time.Duration(max(b.calls.Add(1), 2)) / 20)
					return ctx.Err()
				}); err != nil {
					t.Error(err)
				}
			})
		}
		batch.Wait()
		if crowded.Load() > 250 {
			t.Errorf("%d calls of 400 met a crowd", crowded.Load())
		}
	})
}

func TestAWaitBehindAHungHolderEndsUnlessTheUserSaysOtherwise(t *testing.T) {
	for name, c := range map[string]struct {
		opt      adaptive.Option
		deadline time.Duration
		want     error
	}{
		"by default":       {adaptive.WithMinLimit(1), 0, permitgate.ErrWaitTimeout},
		"with a deadline":  {adaptive.WithMinLimit(1), time.Hour, nil},
		"without shedding": {adaptive.WithoutShedding(), 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l, ctx := newLimiter(t, adaptive.WithMaxLimit(1), c.opt), t.Context()
				if c.deadline > 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, c.deadline)
					defer cancel()
				}
				holder := take(t, l, 1)
				waiter := start(ctx, l, permitgate.Request{})
				time.Sleep(100 * time.Second)
				holder.Release()
				wantError(t, <-waiter, c.want)
			})
		})
	}
}

func TestALowPriorityDoesNotPassItsEqual(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, adaptive.WithMaxLimit(1))
		holder, low := take(t, l, 1), permitgate.Request{Priority: permitgate.PriorityLow}
		first, second := start(t.Context(), l, low), start(t.Context(), l, low)
		urgent := start(t.Context(), l, permitgate.Request{Priority: permitgate.PriorityCritical})
		holder.Release()
		began := time.Now()
		for i, result := range []<-chan error{urgent, first, second} {
			if wantError(t, <-result, nil); time.Since(began) != time.Duration(i+1)*hold {
				t.Fatalf("call %d ended after %v", i, time.Since(began))
			}
		}
	})
}

// On the real clock, so that callers race with the steward as lanes come and go.
func TestNoUnitIsLostWhileManyCallersUseManyRoutes(t *testing.T) {
	for _, opts := range [][]adaptive.Option{nil, {adaptive.WithMaxLimit(5)}} {
		l := newLimiter(t, opts...)
		var callers sync.WaitGroup
		for caller := range 32 {
			callers.Go(func() {
				for i := range 100 {
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i%7)*time.Millisecond)
					r := permitgate.Request{Route: fmt.Sprint(i % 3), Key: fmt.Sprint(caller % 4), Weight: int64(1 + i%2)}
					_ = permitgate.Run(ctx, l, r, func(ctx context.Context) error {
						if i%5 == 0 {
							<-ctx.Done()
						}
						return ctx.Err()
					})
					cancel()
				}
			})
		}
		callers.Wait()
		if s := l.Snapshot(); s.Active != 0 || s.Pending != 0 {
			t.Errorf("got %+v", s)
		}
	}
}
