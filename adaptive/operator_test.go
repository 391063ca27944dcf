package adaptive_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
)

func TestANewGreatestLimitCountsTheCallsThatWereAlreadyRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t)
		first, second := take(t, l, 3), take(t, l, 3)
		wantError(t, l.SetBounds(1, 4), nil)
		done := start(t.Context(), l, permitgate.Request{Route: "other", Weight: 2})
		first.Release()
		time.Sleep(time.Second)
		if s := l.Snapshot(); s.Active != 3 || s.Pending != 1 {
			t.Fatalf("with 3 of 4 units in use, a caller of 2 should wait: %+v", s)
		}
		second.Release()
		wantError(t, <-done, nil)
		wantError(t, l.DoN(t.Context(), 5, lasting(nil)), permitgate.ErrTooHeavy)

		wantError(t, l.SetBounds(1, adaptive.NoMaxLimit), nil)
		wantError(t, l.DoN(t.Context(), 5, lasting(nil)), nil)
		wantError(t, l.Drain(t.Context()), nil)
	})
}

func TestBoundsMoveALimitThatIsTuning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLimiter(t, adaptive.WithMaxLimit(50)), newBackend(8)
		defer press(l, 100, b.serve)()
		time.Sleep(300 * hold)
		for _, bounds := range [][2]int64{{70, 80}, {2, 3}} {
			wantError(t, l.SetBounds(bounds[0], bounds[1]), nil)
			time.Sleep(50 * hold)
			if calls := b.calls.Load(); calls < bounds[0] || calls > bounds[1] {
				t.Errorf("%d calls are in flight within the bounds %v", calls, bounds)
			}
		}
	})
}

func TestBadBoundsChangeNothing(t *testing.T) {
	l := newLimiter(t)
	wantError(t, l.SetBounds(0, 5), permitgate.ErrInvalidConfig)
	wantError(t, l.SetBounds(6, 5), permitgate.ErrInvalidConfig)
	l.Close()
	wantError(t, l.SetBounds(1, 5), permitgate.ErrClosed)
	wantLimit(t, l, 16, 16)
}

func TestARehearsalLimitsNobodyAndLeavesTheLimiterReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLimiter(t), newBackend(8)
		l.Rehearse(true)
		defer press(l, 4, b.serve)()
		time.Sleep(400 * hold)
		defer press(l, 96, b.serve)()
		time.Sleep(3000 * hold)
		if r := l.Routes()[0]; b.calls.Load() < 90 || r.State != adaptive.StateOpen || !r.Reading.Late {
			t.Fatalf("with %d of 100 calls in flight, the route is %+v", b.calls.Load(), r)
		}
		l.Rehearse(false)
		time.Sleep(500 * hold)
		wantUsualLimit(t, l, 5*hold, 5, 16)
	})
}

func TestARouteShowsItsDecisionsAndWhatWasMeasured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, b := newLimiter(t), newBackend(8)
		call := func() error {
			return permitgate.Run(context.Background(), l, permitgate.Request{Route: "busy"}, b.serve)
		}
		defer crowd(4, call)()
		time.Sleep(400 * hold)
		defer crowd(96, call)()
		time.Sleep(1000 * hold)

		routes := l.Routes()
		if len(routes) != 1 || routes[0].Name != "busy" || routes[0].State != adaptive.StateTuning {
			t.Fatalf("got %+v", routes)
		}
		decisions := routes[0].Decisions
		cut := slices.IndexFunc(decisions, func(d adaptive.Decision) bool { return d.Action == adaptive.ActionCut })
		if cut < 0 {
			t.Fatalf("the steps of the tuning have pushed out its cause: %+v", decisions)
		}
		if d := decisions[cut]; d.To >= d.From || d.Reading.Recent <= d.Reading.Typical || time.Since(d.At) > 1000*hold {
			t.Errorf("the cut is %+v", d)
		}
	})
}

func TestAWaiterForANewGreatestLimitIsServedWhenTheEarlierCallsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t)
		earlier := take(t, l, 4)
		wantError(t, l.SetBounds(1, 4), nil)
		done := start(t.Context(), l, permitgate.Request{Route: "other"})
		time.Sleep(time.Millisecond)
		earlier.Release()
		began := time.Now()
		wantError(t, <-done, nil)
		if took := time.Since(began); took > time.Second {
			t.Errorf("it waited %v at an idle limiter", took)
		}
	})
}

func TestAListenerHearsEachCallOnceWhicheverGatesItPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimiter(t, adaptive.WithMaxWait(time.Second))
		heard := map[string]int{}
		defer l.Listen(func(e permitgate.CallEvent) { heard[e.Route+" "+permitgate.OutcomeOf(e.Err)]++ })()
		for range 3000 { // most of these go unwatched
			wantError(t, l.Do(t.Context(), func(context.Context) error { time.Sleep(50 * time.Microsecond); return nil }), nil)
		}
		wantError(t, l.SetBounds(1, 1), nil)
		defer take(t, l, 1).Release()
		wantError(t, permitgate.Run(t.Context(), l, permitgate.Request{Route: "other"}, lasting(nil)), permitgate.ErrWaitTimeout)
		if len(heard) != 2 || heard[" admitted"] != 3001 || heard["other wait_timeout"] != 1 {
			t.Errorf("heard %v", heard)
		}
	})
}
