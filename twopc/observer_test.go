package twopc_test

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/twopc"
)

// onEvent passes every event to one function.
func onEvent(fn func(event any)) twopc.Option {
	return twopc.WithObserver(permitgate.Observer{
		OnAdmit:   func(e permitgate.AdmitEvent) { fn(e) },
		OnRefuse:  func(e permitgate.RefuseEvent) { fn(e) },
		OnRelease: func(e permitgate.ReleaseEvent) { fn(e) },
	})
}

func panicOf(fn func()) (value any) {
	defer func() { value = recover() }()
	fn()
	return nil
}

func TestAnObserverSeesEachChangeOnceWithAdoptionAsAdmission(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got []any
		b := newBudget(t, 1, onEvent(func(e any) { got = append(got, e) }))
		admit(t, b, "a")
		duplicate, full := b.Admit("a"), b.Admit("b")
		b.Adopt("old", time.Hour)
		b.Adopt("old", time.Minute)
		time.Sleep(time.Second)
		b.Release("a")
		b.Release("a")
		b.Release("old")

		want := []any{
			permitgate.AdmitEvent{Weight: 1},
			permitgate.RefuseEvent{Weight: 1, Err: duplicate},
			permitgate.RefuseEvent{Weight: 1, Err: full},
			permitgate.AdmitEvent{Weight: 1},
			permitgate.ReleaseEvent{Weight: 1, Hold: time.Second},
			permitgate.ReleaseEvent{Weight: 1, Hold: time.Hour + time.Second},
		}
		if !slices.Equal(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	})
}

func TestObserversRunInOrderAfterTheChangeAndMayCallTheBudget(t *testing.T) {
	var b *twopc.Budget
	var got []string
	named := func(name string) twopc.Option {
		return onEvent(func(any) { got = append(got, fmt.Sprint(name, b.Snapshot().Outstanding)) })
	}
	b = newBudget(t, 1, named("x"), twopc.WithObserver(permitgate.Observer{}), named("y"))
	admit(t, b, "a")
	b.Adopt("b", 0)
	_ = b.Admit("c")
	b.Release("a")
	if want := []string{"x1", "y1", "x2", "y2", "x2", "y2", "x1", "y1"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnObserversPanicReachesTheCallerAndLeaksNoSlot(t *testing.T) {
	for name, test := range map[string]struct {
		call func(*twopc.Budget)
		left int64
	}{
		"admission": {func(b *twopc.Budget) { _ = b.Admit("new") }, 1},
		"refusal":   {func(b *twopc.Budget) { _ = b.Admit("held") }, 1},
		"release":   {func(b *twopc.Budget) { b.Release("held") }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			broken := false
			b := newBudget(t, 2, onEvent(func(any) {
				if broken {
					panic("observer")
				}
			}))
			admit(t, b, "held")
			broken = true
			if got := panicOf(func() { test.call(b) }); got != "observer" {
				t.Errorf("recovered %v", got)
			}
			wantState(t, b, 2, test.left)
		})
	}
}

func TestAnAdoptedSlotOutlastsAnObserverThatPanicsOrExits(t *testing.T) {
	for name, fail := range map[string]func(){"panic": func() { panic("observer") }, "exit": runtime.Goexit} {
		t.Run(name, func(t *testing.T) {
			releases, returned := 0, false
			b := newBudget(t, 1, twopc.WithObserver(permitgate.Observer{
				OnAdmit:   func(permitgate.AdmitEvent) { fail() },
				OnRelease: func(permitgate.ReleaseEvent) { releases++ },
			}))
			var wg sync.WaitGroup
			wg.Go(func() { panicOf(func() { b.Adopt("old", 0); returned = true }) })
			wg.Wait()
			wantState(t, b, 1, 1)
			if returned || !b.Release("old") || releases != 1 {
				t.Errorf("Adopt returned: %v, with %d releases reported; want false and 1", returned, releases)
			}
		})
	}
}

func TestAnObserverThatExitsItsGoroutineLeaksNoSlotAndIsToldOfTheRelease(t *testing.T) {
	releases := 0
	b := newBudget(t, 1, twopc.WithObserver(permitgate.Observer{
		OnAdmit:   func(permitgate.AdmitEvent) { runtime.Goexit() },
		OnRelease: func(permitgate.ReleaseEvent) { releases++ },
	}))
	var wg sync.WaitGroup
	wg.Go(func() { _ = b.Admit("a") })
	wg.Wait()
	wantState(t, b, 1, 0)
	if releases != 1 {
		t.Errorf("%d releases reported, want 1", releases)
	}
}

func TestAnObserversPanicSparesALaterSlotWithTheSameID(t *testing.T) {
	var b *twopc.Budget
	first := true
	b = newBudget(t, 1, twopc.WithObserver(permitgate.Observer{OnAdmit: func(permitgate.AdmitEvent) {
		if first {
			first = false
			b.Release("a")
			admit(t, b, "a")
			panic("observer")
		}
	}}))
	if got := panicOf(func() { _ = b.Admit("a") }); got != "observer" {
		t.Errorf("recovered %v", got)
	}
	wantState(t, b, 1, 1)
}
