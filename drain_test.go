package permitgate_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// drain starts a Drain that must have to wait.
func drain(t *testing.T, g *permitgate.Gate) *waiter {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	w := &waiter{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.err = g.Drain(ctx)
	}()
	w.waits(t)
	return w
}

func TestRule13IdleGateIsDrainedEvenWithADeadContext(t *testing.T) {
	must(t, newGate(t, 2).Drain(deadContext()))
	must(t, newGate(t, 2, permitgate.WithInitialTokens(0)).Drain(deadContext()))
}

func TestRule13DrainsReturnWhenTheLastHolderReleases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		p := hold(t, g, 1)
		w := enqueue(t, g, 1)
		first, second := drain(t, g), drain(t, g)
		p.Release()
		first.waits(t)
		w.succeeds(t).Release()
		first.succeeds(t)
		second.succeeds(t)
	})
}

func TestRule13DrainWaitsForWaitersThoughNothingIsHeld(t *testing.T) {
	for name, removeWaiter := range map[string]func(*permitgate.Gate, *waiter){
		"cancel": func(_ *permitgate.Gate, w *waiter) { w.cancel() },
		"reset":  func(g *permitgate.Gate, _ *waiter) { _ = g.Reset() },
		"resize": func(g *permitgate.Gate, _ *waiter) { _ = g.Resize(0) },
		"close":  func(g *permitgate.Gate, _ *waiter) { g.Close() },
	} {
		inBubble(t, name, func(t *testing.T) {
			g := newGate(t, 1, permitgate.WithInitialTokens(0))
			w := enqueue(t, g, 1)
			d := drain(t, g)
			removeWaiter(g, w)
			d.succeeds(t)
		})
	}
}

func TestRule13DrainSeesAnIdleInstantHoweverShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		p := hold(t, g, 1)
		for range 100 {
			d := drain(t, g)
			p.Release()
			p = hold(t, g, 1)
			d.succeeds(t)
		}
	})
}

func TestRule13DrainOfABusyGateReturnsTheContextsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		p := hold(t, g, 1)
		wantError(t, g.Drain(deadContext()), context.Canceled)

		patient := drain(t, g)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantError(t, g.Drain(ctx), context.DeadlineExceeded)
		patient.waits(t)
		p.Release()
		patient.succeeds(t)
	})
}

func TestRule13DrainIgnoresTheQueuesLimitsAndOutlastsResetAndClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithQueueCapacity(0), permitgate.WithMaxWait(time.Second))
		p := hold(t, g, 1)
		d := drain(t, g)
		wantCounts(t, g, counts{active: 1})

		time.Sleep(time.Hour)
		must(t, g.Reset())
		g.Close()
		d.waits(t)
		p.Release()
		d.succeeds(t)
	})
}

func TestRule13DrainStopsNoAdmissionAndTakesNoPlaceInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2, permitgate.WithMaxBypass(0), permitgate.WithQueueCapacity(1))
		hold(t, g, 1)
		d := drain(t, g)
		p := hold(t, g, 1)
		w := enqueue(t, g, 1)
		p.Release()
		w.succeeds(t)
		g.Release(2)
		d.succeeds(t)
	})
}

func TestRule13CloseThenDrainIsAGracefulShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		running := hold(t, g, 1)
		queued := enqueue(t, g, 1)
		g.Close()
		d := drain(t, g)
		queued.fails(t, permitgate.ErrClosed)
		running.Release()
		d.succeeds(t)
	})
}
