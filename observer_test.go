package permitgate_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// A recorder keeps the events of one observer.
type recorder struct {
	mu     sync.Mutex
	events []any
}

func (r *recorder) option() permitgate.Option {
	return observeAll(func(event any) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, event)
	})
}

// saw checks the events since the last check.
func (r *recorder) saw(t *testing.T, want ...any) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.events, want) {
		t.Fatalf("events: got %+v, want %+v", r.events, want)
	}
	r.events = nil
}

func observeAll(fn func(event any)) permitgate.Option {
	return permitgate.WithObserver(permitgate.Observer{
		OnAdmit:   func(e permitgate.AdmitEvent) { fn(e) },
		OnRefuse:  func(e permitgate.RefuseEvent) { fn(e) },
		OnRelease: func(e permitgate.ReleaseEvent) { fn(e) },
	})
}

func TestObserverSeesEachFormOfAdmissionOnceWithItsHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r recorder
		g, ctx := newGate(t, 3, r.option()), t.Context()
		work := func(context.Context) error { time.Sleep(time.Second); return nil }
		use := func(p *permitgate.Permit, err error) error {
			defer p.Release()
			return errors.Join(err, work(ctx))
		}
		saw := func(weight int64, err error) {
			t.Helper()
			must(t, err)
			r.saw(t, permitgate.AdmitEvent{Weight: weight}, permitgate.ReleaseEvent{Weight: weight, Hold: time.Second})
		}
		saw(1, use(g.Acquire(ctx)))
		saw(2, use(g.AcquireN(ctx, 2)))
		saw(1, use(g.TryAcquire()))
		saw(3, use(g.TryAcquireN(3)))
		saw(1, g.Do(ctx, work))
		saw(2, g.DoN(ctx, 2, work))
	})
}

func TestObserverTellsTheWaitFromTheHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r recorder
		g := newGate(t, 2, permitgate.WithInitialTokens(0), r.option())
		w := enqueue(t, g, 2)
		time.Sleep(3 * time.Second)
		r.saw(t)

		g.Refill(2)
		p := w.succeeds(t)
		r.saw(t, permitgate.AdmitEvent{Weight: 2, Wait: 3 * time.Second})
		time.Sleep(5 * time.Second)
		p.Release()
		r.saw(t, permitgate.ReleaseEvent{Weight: 2, Hold: 5 * time.Second})
	})
}

func TestObserverSeesEachImmediateRefusalWithItsReason(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r recorder
		g, ctx := newGate(t, 2, permitgate.WithInitialTokens(0), permitgate.WithQueueCapacity(0), r.option()), t.Context()
		saw := func(weight int64, reason error) func(*permitgate.Permit, error) {
			return func(p *permitgate.Permit, err error) {
				t.Helper()
				wantRefusal(t, reason)(p, err)
				p.Release()
				r.saw(t, permitgate.RefuseEvent{Weight: weight, Err: err})
			}
		}
		saw(-1, permitgate.ErrInvalidWeight)(g.AcquireN(ctx, -1))
		saw(0, permitgate.ErrInvalidWeight)(g.TryAcquireN(0))
		saw(1, context.Canceled)(g.Acquire(deadContext()))
		saw(3, permitgate.ErrTooHeavy)(g.AcquireN(ctx, 3))
		saw(1, permitgate.ErrUnavailable)(g.TryAcquire())
		saw(2, permitgate.ErrQueueFull)(nil, g.DoN(ctx, 2, nil))
		g.Close()
		saw(1, permitgate.ErrClosed)(g.Acquire(ctx))
	})
}

func TestObserverSeesHowLongARefusedCallerWaitedAndWhy(t *testing.T) {
	for reason, endWait := range map[error]func(*permitgate.Gate, *waiter){
		context.Canceled:          func(_ *permitgate.Gate, w *waiter) { w.cancel() },
		permitgate.ErrWaitTimeout: func(*permitgate.Gate, *waiter) {},
		errBoom:                   func(g *permitgate.Gate, _ *waiter) { _ = g.Reset(permitgate.WithReason(errBoom)) },
		permitgate.ErrTooHeavy:    func(g *permitgate.Gate, _ *waiter) { _ = g.Resize(1) },
		permitgate.ErrUnavailable: func(g *permitgate.Gate, _ *waiter) { _ = g.Resize(0) },
		permitgate.ErrClosed:      func(g *permitgate.Gate, _ *waiter) { g.Close() },
	} {
		inBubble(t, reason.Error(), func(t *testing.T) {
			var r recorder
			wait, maxWait := time.Second, time.Hour
			if reason == permitgate.ErrWaitTimeout {
				maxWait = wait
			}
			g := newGate(t, 2, permitgate.WithInitialTokens(0), permitgate.WithMaxWait(maxWait), r.option())
			w := enqueue(t, g, 2)
			time.Sleep(wait)
			endWait(g, w)
			w.fails(t, reason)
			r.saw(t, permitgate.RefuseEvent{Weight: 2, Wait: wait, Err: w.err})
		})
	}
}

func TestObserverSeesAGrantThatLostToACancellationOnlyAsARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r recorder
		g := newGate(t, 1, permitgate.WithInitialTokens(0), r.option())
		w := enqueueToEndOnWaking(t, g, 1)
		g.Refill(1)
		w.fails(t, context.Canceled)
		r.saw(t, permitgate.RefuseEvent{Weight: 1, Err: context.Canceled})
	})
}

func TestObserverSeesOneReleaseForEachPermitAndNoBareOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r recorder
		g := newGate(t, 2, r.option())
		for range 50 {
			p := hold(t, g, 2)
			together(3, func(int) { p.Release() })
			p.Release()
			r.saw(t, permitgate.AdmitEvent{Weight: 2}, permitgate.ReleaseEvent{Weight: 2})
		}
		hold(t, g, 1)
		g.Release(1)
		r.saw(t, permitgate.AdmitEvent{Weight: 1})
	})
}

func TestObserverRunsOnTheGoroutineOfTheCallThatItReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ranOn sync.Map
		g := newGate(t, 3, observeAll(func(event any) { ranOn.Store(event, goroutineID()) }))
		check := func(event any) {
			if id, _ := ranOn.Load(event); id != goroutineID() {
				t.Errorf("%T%+[1]v was reported on %v, want %v", event, id, goroutineID())
			}
		}
		p := hold(t, g, 3)
		check(permitgate.AdmitEvent{Weight: 3})

		go func() {
			_, _ = g.AcquireN(t.Context(), 2)
			check(permitgate.AdmitEvent{Weight: 2})
			_, err := g.AcquireN(t.Context(), 3)
			check(permitgate.RefuseEvent{Weight: 3, Err: err})
		}()
		synctest.Wait()
		go func() {
			p.Release()
			check(permitgate.ReleaseEvent{Weight: 3})
		}()
		synctest.Wait()
		wantCounts(t, g, counts{available: 1, active: 2, pending: 1})
		g.Close()
		synctest.Wait()
	})
}

func TestObserversAreCalledInTheOrderGivenAndMayLeaveFunctionsNil(t *testing.T) {
	var calls []string
	named := func(name string) permitgate.Option {
		return observeAll(func(event any) { calls = append(calls, name+" "+reflect.TypeOf(event).Name()) })
	}
	g := newGate(t, 1, named("a"), permitgate.WithObserver(permitgate.Observer{}), named("b"))
	p := hold(t, g, 1)
	wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
	p.Release()
	wantEqual(t, "calls", strings.Join(calls, ", "),
		"a AdmitEvent, b AdmitEvent, a RefuseEvent, b RefuseEvent, a ReleaseEvent, b ReleaseEvent")
}

func TestObserverThatPanicsOrExitsLeaksNoPermit(t *testing.T) {
	work := func(context.Context) error { return nil }
	forms := map[string]func(context.Context, *permitgate.Gate, int64){
		"AcquireN":    func(ctx context.Context, g *permitgate.Gate, n int64) { p, _ := g.AcquireN(ctx, n); p.Release() },
		"TryAcquireN": func(_ context.Context, g *permitgate.Gate, n int64) { p, _ := g.TryAcquireN(n); p.Release() },
		"DoN":         func(ctx context.Context, g *permitgate.Gate, n int64) { _ = g.DoN(ctx, n, work) },
	}
	for _, exit := range abruptExits {
		onAdmit, onRelease := func(permitgate.AdmitEvent) { exit.now() }, func(permitgate.ReleaseEvent) { exit.now() }
		for name, c := range map[string]struct {
			weight   int64
			observer permitgate.Observer
		}{
			"OnAdmit":               {2, permitgate.Observer{OnAdmit: onAdmit}},
			"OnRelease":             {2, permitgate.Observer{OnRelease: onRelease}},
			"OnAdmit and OnRelease": {2, permitgate.Observer{OnAdmit: onAdmit, OnRelease: onRelease}},
			"OnRefuse":              {3, permitgate.Observer{OnRefuse: func(permitgate.RefuseEvent) { exit.now() }}},
		} {
			for form, call := range forms {
				inBubble(t, exit.name+"/"+name+"/"+form, func(t *testing.T) {
					g := newGate(t, 2, permitgate.WithObserver(c.observer))
					exit.ends(t, func() { call(t.Context(), g, c.weight) })
					wantCounts(t, g, counts{available: 2})
				})
			}
		}
	}
}

func TestObserverThatFailsOnAWaitersAdmissionPassesTheUnitsOn(t *testing.T) {
	for _, exit := range abruptExits {
		inBubble(t, exit.name, func(t *testing.T) {
			g := newGate(t, 2, permitgate.WithInitialTokens(0), permitgate.WithObserver(permitgate.Observer{
				OnAdmit: func(e permitgate.AdmitEvent) {
					if e.Weight == 2 {
						exit.now()
					}
				},
			}))
			time.AfterFunc(time.Second, func() { _, _ = g.Acquire(t.Context()) })
			time.AfterFunc(2*time.Second, func() { g.Refill(2) })
			exit.ends(t, func() { _, _ = g.AcquireN(t.Context(), 2) })
			wantCounts(t, g, counts{available: 1, active: 1})
		})
	}
}

func TestObserverGetsBalancedEventsWhenAnEarlierOnePanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r recorder
		g := newGate(t, 1, observeAll(func(any) { panic("faulty observer") }), r.option())
		func() {
			defer func() { wantEqual(t, "panicked", recover() != nil, true) }()
			_, _ = g.TryAcquire()
		}()
		r.saw(t, permitgate.AdmitEvent{Weight: 1}, permitgate.ReleaseEvent{Weight: 1})
		wantCounts(t, g, counts{available: 1})
	})
}

func TestObserverMayCallTheGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g *permitgate.Gate
		var p *permitgate.Permit
		g = newGate(t, 1, permitgate.WithObserver(permitgate.Observer{
			OnAdmit:  func(permitgate.AdmitEvent) { wantEqual(t, "Available in OnAdmit", g.Available(), 0) },
			OnRefuse: func(permitgate.RefuseEvent) { must(t, g.Resize(2)) },
			OnRelease: func(permitgate.ReleaseEvent) {
				wantEqual(t, "Available in OnRelease", g.Available(), 1)
				p.Release()
				g.Close()
			},
		}))
		p = hold(t, g, 1)
		w := enqueue(t, g, 1)
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
		w.succeeds(t)
		p.Release()
		wantEqual(t, "Closed", g.Snapshot().Closed, true)
	})
}

func TestSlowObserverHoldsUpNoOtherCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithObserver(permitgate.Observer{
			OnRelease: func(permitgate.ReleaseEvent) { <-t.Context().Done() },
		}))
		p := hold(t, g, 1)
		w := enqueue(t, g, 1)
		go p.Release()
		w.succeeds(t)
	})
}
