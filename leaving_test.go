package permitgate_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

func TestRule07WaiterThatLeavesConsumesNothingAndHasLeftWhenItsCallReturns(t *testing.T) {
	for _, c := range []struct {
		name              string
		deadline, maxWait time.Duration
		cancelAfter       time.Duration
		want              error
	}{
		{"cancelled", time.Hour, time.Hour, time.Second, context.Canceled},
		{"deadline", time.Second, time.Hour, time.Hour, context.DeadlineExceeded},
		{"max wait", time.Hour, time.Second, time.Hour, permitgate.ErrWaitTimeout},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			g := newGate(t, 2, permitgate.WithMaxBypass(0), permitgate.WithMaxWait(c.maxWait))
			p := hold(t, g, 1)
			ctx, cancel := context.WithTimeout(t.Context(), c.deadline)
			defer cancel()
			defer time.AfterFunc(c.cancelAfter, cancel).Stop()
			blocked := make(chan *permitgate.Permit, 1)
			time.AfterFunc(time.Second/2, func() {
				p, _ := g.Acquire(t.Context())
				blocked <- p
			})

			start := time.Now()
			wantRefusal(t, c.want)(g.AcquireN(ctx, 2))
			// Nothing has been given a chance to settle, yet the waiter behind is served.
			wantCounts(t, g, counts{active: 2})
			wantEqual(t, "wait on the bubble's clock", time.Since(start), time.Second)

			(<-blocked).Release()
			p.Release()
			wantCounts(t, g, counts{available: 2})
		})
	}
}

// endsWhenChecked is a context that, once armed, ends just as it is next asked.
// That puts a cancellation between a waiter's wake-up and its return.
type endsWhenChecked struct {
	context.Context
	cancel context.CancelFunc
	armed  atomic.Bool
}

func (c *endsWhenChecked) Err() error {
	if c.armed.Load() {
		c.cancel()
	}
	return c.Context.Err()
}

// enqueueToEndOnWaking queues a caller whose context ends as soon as it wakes.
func enqueueToEndOnWaking(t *testing.T, g *permitgate.Gate, weight int64) *waiter {
	t.Helper()
	ctx := new(endsWhenChecked)
	ctx.Context, ctx.cancel = context.WithCancel(t.Context())
	defer ctx.armed.Store(true)
	return enqueueWith(ctx, t, g, weight)
}

func TestRule07WokenWaiterWhoseContextHasEndedReturnsItsErrorWhateverWokeIt(t *testing.T) {
	for name, wake := range map[string]func(*permitgate.Gate){
		"release":    func(g *permitgate.Gate) { g.Release(1) },
		"growth":     func(g *permitgate.Gate) { _ = g.Resize(3) },
		"shrink":     func(g *permitgate.Gate) { _ = g.Resize(1) },
		"switch off": func(g *permitgate.Gate) { _ = g.Resize(0) },
		"reset":      func(g *permitgate.Gate) { _ = g.Reset() },
		"close":      (*permitgate.Gate).Close,
		"max wait":   func(*permitgate.Gate) { time.Sleep(time.Second) },
	} {
		inBubble(t, name, func(t *testing.T) {
			g := newGate(t, 2, permitgate.WithMaxWait(time.Second))
			hold(t, g, 1)
			w := enqueueToEndOnWaking(t, g, 2)
			wake(g)
			w.fails(t, context.Canceled)
			wantEqual(t, "Pending", g.Pending(), 0)
			if name == "release" {
				wantEqual(t, "Active", g.Active(), 0)
			} else {
				wantEqual(t, "Active", g.Active(), 1)
			}
		})
	}
}

func TestRule07GrantBeatsMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithMaxWait(time.Second))
		for range 500 {
			hold(t, g, 1)
			w := enqueue(t, g, 1)
			time.Sleep(time.Second) // wakes at the same instant as the waiter's timer
			if granted := g.Release(1) == 0; granted {
				w.succeeds(t).Release()
			} else {
				w.fails(t, permitgate.ErrWaitTimeout, permitgate.ErrOverloaded)
			}
			wantCounts(t, g, counts{available: 1})
		}
	})
}

func TestMaxWaitStartsAfreshForEachWaiterAndNeverEndsAHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithMaxWait(time.Second))
		p := hold(t, g, 1)
		for range 10 {
			w := enqueue(t, g, 1)
			time.Sleep(time.Second - 1)
			w.waits(t)
			p.Release()
			p = w.succeeds(t)
		}
		time.Sleep(time.Hour)
		wantCounts(t, g, counts{active: 1})
	})
}

func TestOnlyTheContextEndsAWaitByDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		hold(t, g, 1)
		w := enqueue(t, g, 1)
		time.Sleep(365 * 24 * time.Hour)
		w.waits(t)
	})
}

func TestReleaseAfterAWaiterTimedOutFreesTheUnit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithMaxWait(time.Second))
		p := hold(t, g, 1)
		wantRefusal(t, permitgate.ErrWaitTimeout)(g.Acquire(context.Background()))
		p.Release()
		wantCounts(t, g, counts{available: 1})
	})
}

func TestWaiterCancelledAsTheHolderReleasesGetsAPermitOrAnErrorAndTheNextIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		for round := range 1000 {
			p := hold(t, g, 1)
			a, b := enqueue(t, g, 1), enqueue(t, g, 1)
			moves := []func(){a.cancel, p.Release}
			together(2, func(i int) { moves[(round+i)%2]() })

			<-a.done
			if a.err == nil {
				b.waits(t)
				a.permit.Release()
			} else {
				a.fails(t, context.Canceled)
			}
			b.succeeds(t).Release()
			wantCounts(t, g, counts{available: 1})
		}
	})
}

func TestCancellingTheHeadOfAStrictQueueAdmitsTheNextWithNoRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2, permitgate.WithMaxBypass(0))
		hold(t, g, 1)
		heavy, light := enqueue(t, g, 2), enqueue(t, g, 1)
		heavy.cancel()
		heavy.fails(t, context.Canceled)
		light.succeeds(t)
	})
}

func TestCancellingOneWaiterLeavesTheOthersWaitingInOrder(t *testing.T) {
	for leaver := range 3 {
		inBubble(t, fmt.Sprint(leaver), func(t *testing.T) {
			g := newGate(t, 1)
			p := hold(t, g, 1)
			queue := []*waiter{enqueue(t, g, 1), enqueue(t, g, 1), enqueue(t, g, 1)}
			queue[leaver].cancel()
			queue[leaver].fails(t, context.Canceled)
			wantCounts(t, g, counts{active: 1, pending: 2})

			for _, w := range slices.Delete(queue, leaver, leaver+1) {
				w.waits(t)
				p.Release()
				p = w.succeeds(t)
			}
		})
	}
}

func TestCancelStormLeavesTheQueueEmptyAndUsable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const storm = 500
		g := newGate(t, 1, permitgate.WithQueueCapacity(storm))
		p := hold(t, g, 1)
		ctx, cancel := context.WithCancel(t.Context())
		var queue []*waiter
		for range storm {
			queue = append(queue, enqueueWith(ctx, t, g, 1))
		}
		cancel()
		for _, w := range queue {
			w.fails(t, context.Canceled)
		}
		wantCounts(t, g, counts{active: 1})
		wantEqual(t, "IsFull", g.IsFull(), false)

		must(t, g.Reset())
		w := enqueue(t, g, 1)
		wantCounts(t, g, counts{active: 1, pending: 1})
		p.Release()
		w.succeeds(t)
	})
}

func TestCancellingAfterTheGrantTakesNothingAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		p := hold(t, g, 1)
		served := enqueue(t, g, 1)
		p.Release()
		served.succeeds(t)

		next := enqueue(t, g, 1)
		served.cancel()
		next.waits(t)
		wantCounts(t, g, counts{active: 1, pending: 1})
	})
}

func TestNestedAcquireMeetsItsDeadlineAndLeavesTheOuterPermitIntact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		outer := hold(t, g, 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantRefusal(t, context.DeadlineExceeded)(g.Acquire(ctx))
		wantCounts(t, g, counts{active: 1})
		outer.Release()
		wantCounts(t, g, counts{available: 1})
	})
}
