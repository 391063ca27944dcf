package backpressure

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/testsupport/heaptest"
)

func TestTheDefaultsAreCapacity100AQueueOf1000AndACeilingOf200(t *testing.T) {
	want := Snapshot{Snapshot: permitgate.Snapshot{Capacity: 100, Available: 100, QueueCapacity: 1000}, Ceiling: 200}
	if got := newGate(t).Snapshot(); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestABadOptionIsRefusedWithItsNameAndValue(t *testing.T) {
	for want, opt := range map[string]Option{
		"WithCapacity must be positive, got 0":                   WithCapacity(0),
		"WithCeiling must be positive, got 0":                    WithCeiling(0),
		"WithCeiling must be at least the capacity, 100, got 99": WithCeiling(99),
		"WithRefillAmount must be positive, got -1":              WithRefillAmount(-1),
		"WithRefillInterval must be positive, got -1s":           WithRefillInterval(-time.Second),
		"WithInitialTokens must be at least 0, got -2":           WithInitialTokens(-2),
		"WithQueueCapacity must be at least 0, got -3":           WithQueueCapacity(-3),
		"WithMaxWait must be positive, got 0s":                   WithMaxWait(0),
		"option 1 of 1 is nil":                                   nil,
	} {
		g, err := New(opt)
		if g != nil || !errors.Is(err, permitgate.ErrInvalidConfig) || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOptionsMayComeBeforeTheCapacityThatTheyDependOn(t *testing.T) {
	g := newGate(t, WithCeiling(6), WithInitialTokens(2), WithCapacity(5))
	wantCounts(t, g, counts{active: 3, withheld: 3, available: 2})
}

func TestChecksComeInTheRootPackagesOrder(t *testing.T) {
	g := newGate(t)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	check := func(ctx context.Context, weight int64, want error) {
		t.Helper()
		wantError(t, g.DoN(ctx, weight, func(context.Context) error { return errors.New("ran") }), want)
	}
	check(ended, 1, context.Canceled)
	check(t.Context(), 101, permitgate.ErrTooHeavy)
	g.Close()
	check(t.Context(), 101, permitgate.ErrClosed)
	check(ended, 101, context.Canceled)
	check(ended, 0, permitgate.ErrInvalidWeight)
	wantCounts(t, g, counts{available: 100})
}

// alone runs fn on a goroutine of its own, and returns what it panicked with.
func alone(fn func()) any {
	recovered := make(chan any)
	go func() {
		defer func() { recovered <- recover() }()
		fn()
	}()
	return <-recovered
}

func TestDoReleasesOnReturnPanicAndGoexit(t *testing.T) {
	g := newGate(t, WithCapacity(1))
	for _, end := range []func(){func() {}, func() { panic("consumer") }, runtime.Goexit} {
		var active int64
		alone(func() {
			_ = g.Do(t.Context(), func(context.Context) error {
				active = g.Snapshot().Active
				end()
				return nil
			})
		})
		if active != 1 {
			t.Errorf("fn ran with %d units active", active)
		}
		wantCounts(t, g, counts{available: 1})
	}
}

func TestASecondReleaseAndANilPermitFreeNothing(t *testing.T) {
	g := newGate(t, WithCapacity(2))
	twice := hold(t, g, 1)
	hold(t, g, 1)
	refused, _ := g.TryAcquire()
	for _, p := range []*Permit{twice, twice, refused, {}} {
		p.Release()
	}
	wantCounts(t, g, counts{active: 1, available: 1})
}

func TestWaitersThatLeaveFreeTheirPlacesInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithInitialTokens(0), WithQueueCapacity(2))
		live := produce(t.Context(), g, 1)
		for range 1000 {
			p := produce(t.Context(), g, 1)
			p.cancel()
			p.want(t, context.Canceled)
		}
		produce(t.Context(), g, 1).want(t, errWaiting)
		produce(t.Context(), g, 1).want(t, permitgate.ErrQueueFull)
		pass(interval)
		live.want(t, nil)
	})
}

func TestObserversHearOfEachCallAndEachReleaseOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g *Gate
		var got []any
		g = newGate(t, WithCapacity(2), WithObserver(permitgate.Observer{}), WithObserver(permitgate.Observer{
			OnAdmit:   func(e permitgate.AdmitEvent) { got = append(got, e) },
			OnRefuse:  func(e permitgate.RefuseEvent) { got = append(got, e) },
			OnRelease: func(e permitgate.ReleaseEvent) { got = append(got, e, g.Snapshot().Active) },
		}))
		first := hold(t, g, 2)
		produce(t.Context(), g, 1)
		pass(interval)
		_, unavailable := g.TryAcquire()
		_, tooHeavy := g.AcquireN(t.Context(), 3)
		first.Release()
		first.Release()

		want := []any{
			permitgate.AdmitEvent{Weight: 2},
			permitgate.AdmitEvent{Weight: 1, Wait: interval},
			permitgate.RefuseEvent{Weight: 1, Err: unavailable},
			permitgate.RefuseEvent{Weight: 3, Err: tooHeavy},
			permitgate.ReleaseEvent{Weight: 2, Hold: interval}, int64(1),
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestAnObserversPanicReachesTheCallerAndLeaksNothing(t *testing.T) {
	for _, test := range []struct {
		weight   int64
		observer permitgate.Observer
	}{
		{1, permitgate.Observer{OnAdmit: func(permitgate.AdmitEvent) { panic("observer") }}},
		{1, permitgate.Observer{OnRelease: func(permitgate.ReleaseEvent) { panic("observer") }}},
		{3, permitgate.Observer{OnRefuse: func(permitgate.RefuseEvent) { panic("observer") }}},
	} {
		g := newGate(t, WithCapacity(2), WithObserver(test.observer))
		if got := alone(func() {
			p, _ := g.TryAcquireN(test.weight)
			p.Release()
		}); got != "observer" {
			t.Errorf("recovered %v", got)
		}
		wantCounts(t, g, counts{available: 2})
	}
}

func TestMemoryStaysFlatWhileWaitersComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithCapacity(1), WithCeiling(1), WithQueueCapacity(2), WithMaxWait(time.Millisecond))
		hold(t, g, 1)
		before := heaptest.Live()
		for range 20_000 {
			_, err := g.Acquire(t.Context())
			wantError(t, err, permitgate.ErrWaitTimeout)
		}
		if grown := heaptest.Live() - before; grown > 64<<10 {
			t.Errorf("the heap grew by %.0f bytes", grown)
		}
		wantCounts(t, g, counts{active: 1})
	})
}

func TestUncontendedCallsDoNotAllocate(t *testing.T) {
	g, ctx := newGate(t, WithCapacity(4)), t.Context()
	allocs := testing.AllocsPerRun(100, func() {
		a, _ := g.Acquire(ctx)
		b, _ := g.AcquireN(ctx, 1)
		c, _ := g.TryAcquire()
		d, _ := g.TryAcquireN(1)
		if _, err := g.TryAcquire(); err == nil {
			t.Fatal("a fifth unit was admitted")
		}
		a.Release()
		b.Release()
		c.Release()
		d.Release()
		wantError(t, g.Do(ctx, func(context.Context) error { return nil }), nil)
	})
	if allocs != 0 {
		t.Errorf("got %v allocations", allocs)
	}
}

func BenchmarkUncontended(b *testing.B) {
	g, ctx := newGate(b), b.Context()
	for range b.N { // b.Loop would keep Acquire from being inlined
		p, _ := g.Acquire(ctx)
		p.Release()
	}
}
