package permitgate_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/permitgate/permitgate"
)

func TestRule05EqualWeightsAreServedInArrivalOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 3)
		p := hold(t, g, 3)
		var queue []*waiter
		for range 300 {
			queue = append(queue, enqueue(t, g, 3))
		}
		for i, w := range queue {
			wantCounts(t, g, counts{active: 3, pending: len(queue) - i})
			p.Release()
			p = w.succeeds(t)
		}
	})
}

func TestRule05EveryWaiterThatFitsIsGrantedAndTheRestKeepTheirPlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 10)
		five, otherFive := hold(t, g, 5), hold(t, g, 5)
		six, three, four, two, one := enqueue(t, g, 6), enqueue(t, g, 3), enqueue(t, g, 4), enqueue(t, g, 2), enqueue(t, g, 1)

		five.Release()
		three.succeeds(t)
		two.succeeds(t)
		wantCounts(t, g, counts{active: 10, pending: 3})

		otherFive.Release()
		four.succeeds(t)
		one.succeeds(t)
		six.waits(t)

		late := enqueue(t, g, 6)
		g.Release(6)
		six.succeeds(t)
		late.waits(t)
	})
}

func TestRule05NewcomerThatFitsPassesHeavierWaitersEvenWithTheQueueFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 5, permitgate.WithQueueCapacity(1))
		hold(t, g, 1)
		heavy := enqueue(t, g, 5)
		wantEqual(t, "IsFull", g.IsFull(), true)

		_, err := g.AcquireN(t.Context(), 2)
		must(t, err)
		hold(t, g, 2)
		heavy.waits(t)
		wantCounts(t, g, counts{active: 5, pending: 1})
	})
}

func TestRule05CallerThatReleasesAndAcquiresAgainGoesBehindThoseWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		p := hold(t, g, 1)
		for range 100 {
			served := false
			go func() {
				_ = g.Do(t.Context(), func(context.Context) error { served = true; return nil })
			}()
			synctest.Wait()

			p.Release()
			var err error
			p, err = g.Acquire(t.Context())
			must(t, err)
			wantEqual(t, "the waiter went first", served, true)
		}
	})
}

func TestRule05LightTrafficPassesAnyNumberOfHeavyWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const capacity, heavies = 10_000, 500
		g := newGate(t, capacity)
		hold(t, g, capacity-1)
		p := hold(t, g, 1)
		for i := range int64(heavies) {
			enqueue(t, g, capacity-i)
		}
		for range 20 {
			light := enqueue(t, g, 1)
			p.Release()
			p = light.succeeds(t)
		}
		wantCounts(t, g, counts{active: capacity, pending: heavies})
	})
}

func TestHeavyWaiterIsGrantedWhenBothLightHoldersReleaseAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2)
		for range 200 {
			holders := []*permitgate.Permit{hold(t, g, 1), hold(t, g, 1)}
			heavy := enqueue(t, g, 2)
			together(2, func(i int) { holders[i].Release() })
			heavy.succeeds(t).Release()
		}
	})
}

// wantPasses checks that exactly n tries get past the waiters of a gate that
// has a unit free.
func wantPasses(t *testing.T, g *permitgate.Gate, n int) {
	t.Helper()
	for range n {
		hold(t, g, 1).Release()
	}
	if g.Available() < 1 {
		t.Fatal("no unit is free, so a refusal would say nothing about the bound")
	}
	wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
}

func TestRule06WithoutABoundLightCallersStarveAHeavyWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2)
		p := hold(t, g, 1)
		heavy := enqueue(t, g, 2)
		for range 2000 {
			next := hold(t, g, 1)
			p.Release()
			p = next
		}
		heavy.waits(t)
	})
}

func TestRule06OldestWaiterIsPassedExactlyAsOftenAsAllowed(t *testing.T) {
	for _, bound := range []int{0, 1, 2, 7, 300} {
		inBubble(t, fmt.Sprint(bound), func(t *testing.T) {
			g := newGate(t, 2, permitgate.WithMaxBypass(bound))
			p := hold(t, g, 1)
			heavy := enqueue(t, g, 2)
			wantPasses(t, g, bound)
			light := enqueue(t, g, 1)

			p.Release()
			light.waits(t)
			heavy.succeeds(t).Release()
			light.succeeds(t)
		})
	}
}

func TestRule06WaitersNewcomersAndTriesEachCountAsOnePass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 10, permitgate.WithMaxBypass(3))
		hold(t, g, 1)
		p := hold(t, g, 9)
		enqueue(t, g, 10)
		light := enqueue(t, g, 2)

		p.Release()
		light.succeeds(t)
		_, err := g.AcquireN(t.Context(), 2)
		must(t, err)
		wantPasses(t, g, 1)
	})
}

func TestRule06BoundHoldsWithinOneRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 10, permitgate.WithMaxBypass(2))
		hold(t, g, 1)
		p := hold(t, g, 9)
		enqueue(t, g, 10)
		first, second, third := enqueue(t, g, 1), enqueue(t, g, 1), enqueue(t, g, 1)

		p.Release()
		first.succeeds(t)
		second.succeeds(t)
		third.waits(t)
	})
}

func TestRule06CountStartsAgainForEachNewOldestWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const bound = 3
		g := newGate(t, 3, permitgate.WithMaxBypass(bound))
		p := hold(t, g, 2)
		first, second, third := enqueue(t, g, 2), enqueue(t, g, 2), enqueue(t, g, 2)
		wantPasses(t, g, bound)

		p.Release()
		p = first.succeeds(t)
		wantPasses(t, g, bound)

		second.cancel()
		second.fails(t, context.Canceled)
		wantPasses(t, g, bound) // so the third waiter was passed 3 x bound times

		p.Release()
		third.succeeds(t)
		enqueue(t, g, 2)
		wantPasses(t, g, bound)
	})
}

func TestRule06RefusalsResizesAndYoungerWaitersLeaveTheCountAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 4, permitgate.WithMaxBypass(3), permitgate.WithQueueCapacity(2))
		hold(t, g, 3)
		enqueue(t, g, 4)
		hold(t, g, 1).Release()

		younger := enqueue(t, g, 4)
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquireN(2))
		wantRefusal(t, permitgate.ErrQueueFull)(g.AcquireN(t.Context(), 2))
		wantRefusal(t, permitgate.ErrTooHeavy)(g.TryAcquireN(5))
		wantRefusal(t, context.Canceled)(g.Acquire(deadContext()))
		younger.cancel()
		younger.fails(t, context.Canceled)
		must(t, g.Resize(5))
		must(t, g.Resize(4))
		wantPasses(t, g, 2)

		must(t, g.Resize(6))
		wantPasses(t, g, 0)
	})
}

func TestRule06BlockedNewcomerStillNeedsAPlaceInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2, permitgate.WithMaxBypass(0), permitgate.WithQueueCapacity(1))
		hold(t, g, 1)
		enqueue(t, g, 2)
		wantRefusal(t, permitgate.ErrQueueFull)(g.Acquire(t.Context()))
	})
}
