package permitgate_test

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

const (
	low    = permitgate.PriorityLow
	normal = permitgate.PriorityNormal
	high   = permitgate.PriorityHigh
)

// ask starts an acquire at that priority, which may or may not have to wait.
func ask(t *testing.T, g *permitgate.Gate, weight int64, priority permitgate.Priority) *waiter {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	w := &waiter{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		_, w.permit, w.err = permitgate.Acquire(ctx, g, permitgate.Request{Weight: weight, Priority: priority})
	}()
	synctest.Wait()
	return w
}

// enqueueAt starts an acquire at that priority that must have to wait.
func enqueueAt(t *testing.T, g *permitgate.Gate, weight int64, priority permitgate.Priority) *waiter {
	t.Helper()
	w := ask(t, g, weight, priority)
	w.waits(t)
	return w
}

// wantServedInTurn frees one unit for each waiter, and wants it to go to that one.
func wantServedInTurn(t *testing.T, g *permitgate.Gate, waiters ...*waiter) {
	t.Helper()
	for turn, w := range waiters {
		w.waits(t)
		g.Release(1)
		if !w.returned() || w.err != nil {
			t.Fatalf("turn %d went to another waiter; this one has the error %v", turn, w.err)
		}
	}
}

// fullGate has all its units held, to be freed by Gate.Release.
func fullGate(t *testing.T, capacity int64, opts ...permitgate.Option) *permitgate.Gate {
	t.Helper()
	g := newGate(t, capacity, opts...)
	for range capacity {
		hold(t, g, 1)
	}
	return g
}

func TestAll256PrioritiesAreServedHighestFirstAndInArrivalOrderWithinOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1)
		var waiters []*waiter
		priorities := map[*waiter]permitgate.Priority{}
		for _, n := range rand.New(rand.NewPCG(1, 2)).Perm(3 * 256) {
			w := enqueueAt(t, g, 1, permitgate.Priority(n))
			waiters, priorities[w] = append(waiters, w), permitgate.Priority(n)
		}
		slices.SortStableFunc(waiters, func(a, b *waiter) int { return cmp.Compare(priorities[b], priorities[a]) })
		wantServedInTurn(t, g, waiters...)
		wantCounts(t, g, counts{active: 1})
	})
}

func TestAHigherPriorityGoesNextHoweverFarAHandOffHasGot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1)
		for _, w := range enqueueMany(t, g, 100) {
			wantServedInTurn(t, g, enqueueAt(t, g, 1, 1), w)
		}
	})
}

func TestAcquireAsksAtNormalPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1)
		below, before := enqueueAt(t, g, 1, -1), enqueueAt(t, g, 1, normal)
		plain := enqueue(t, g, 1)
		after, above := enqueueAt(t, g, 1, normal), enqueueAt(t, g, 1, 1)
		wantServedInTurn(t, g, above, before, plain, after, below)
	})
}

func TestUnitsThatTheFirstCannotUseGoToTheHighestPriorityThatFits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 3)
		lowest, middle, heavy := enqueueAt(t, g, 1, low), enqueueAt(t, g, 1, normal), enqueueAt(t, g, 3, high)
		wantServedInTurn(t, g, middle, lowest)
		g.Release(3)
		heavy.succeeds(t)
	})
}

func TestWithNoBypassOnlyANewcomerThatOutranksEveryWaiterIsAdmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 4, permitgate.WithMaxBypass(0))
		hold(t, g, 1)
		enqueueAt(t, g, 4, low)
		hold(t, g, 1).Release() // a try asks at normal priority

		enqueueAt(t, g, 4, normal)
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
		enqueueAt(t, g, 1, -1)
		enqueueAt(t, g, 1, normal)
		ask(t, g, 1, 1).succeeds(t)
		wantCounts(t, g, counts{available: 2, active: 2, pending: 4})
	})
}

func TestAdmittingAHigherPriorityIsNoPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2, permitgate.WithMaxBypass(2))
		hold(t, g, 1)
		enqueue(t, g, 2)
		for range 5 {
			ask(t, g, 1, high).succeeds(t).Release()
		}
		ask(t, g, 1, low).succeeds(t).Release()
		ask(t, g, 1, normal).succeeds(t).Release()
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
		ask(t, g, 1, high).succeeds(t)
	})
}

func TestEachNewFirstWaiterStartsWithNoPassesEvenOneThatWasFirstBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2, permitgate.WithMaxBypass(1))
		hold(t, g, 1)
		enqueue(t, g, 2)
		hold(t, g, 1).Release()
		blocked := enqueue(t, g, 1)

		urgent := enqueueAt(t, g, 2, high)
		blocked.succeeds(t).Release() // which is urgent's one pass
		blocked = enqueue(t, g, 1)

		urgent.cancel()
		blocked.succeeds(t).Release()
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
	})
}

func TestANewcomerToAFullQueuePutsOutTheNewestWaiterOfTheLowestPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1, permitgate.WithQueueCapacity(4))
		oldLow, oldNormal := enqueueAt(t, g, 1, low), enqueue(t, g, 1)
		newLow, newNormal := enqueueAt(t, g, 1, low), enqueue(t, g, 1)

		var newcomers []*waiter
		for _, victim := range []*waiter{newLow, oldLow, newNormal} {
			newcomers = append(newcomers, enqueueAt(t, g, 1, high))
			victim.fails(t, permitgate.ErrQueueFull, permitgate.ErrOverloaded)
			wantCounts(t, g, counts{active: 1, pending: 4})
		}
		wantServedInTurn(t, g, append(newcomers, oldNormal)...)
	})
}

func TestAcquirePutsOutAWaiterBelowNormalPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1, permitgate.WithQueueCapacity(1))
		victim := enqueueAt(t, g, 1, -1)
		w := enqueue(t, g, 1)
		victim.fails(t, permitgate.ErrQueueFull)
		wantServedInTurn(t, g, w)
	})
}

func TestACallThatFailsOrIsAdmittedPutsNobodyOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2, permitgate.WithQueueCapacity(1))
		hold(t, g, 1)
		w := enqueueAt(t, g, 2, low)

		ask(t, g, 2, low).fails(t, permitgate.ErrQueueFull)
		ask(t, g, 2, math.MinInt8).fails(t, permitgate.ErrQueueFull)
		ask(t, g, 3, high).fails(t, permitgate.ErrTooHeavy)
		ask(t, g, -1, high).fails(t, permitgate.ErrInvalidWeight)
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquireN(2))
		_, err := g.Enter(deadContext(), permitgate.Request{Weight: 2, Priority: high})
		wantError(t, err, context.Canceled)
		must(t, g.Screen(permitgate.Request{Weight: 2, Priority: high}))
		ask(t, g, 1, high).succeeds(t).Release()

		w.waits(t)
		wantCounts(t, g, counts{available: 1, active: 1, pending: 1})
	})
}

func TestWithNoQueueTheHighestPriorityIsRefusedToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ask(t, fullGate(t, 1, permitgate.WithQueueCapacity(0)), 1, permitgate.PriorityCritical).fails(t, permitgate.ErrQueueFull)
	})
}

func TestAWaiterThatHasLeftOrBeenGrantedNoLongerOffersItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1, permitgate.WithQueueCapacity(1))
		for _, depart := range []func(*waiter){func(w *waiter) { w.cancel() }, func(*waiter) { g.Release(1) }} {
			depart(enqueueAt(t, g, 1, low))
			synctest.Wait()
			w := enqueueAt(t, g, 1, high)
			ask(t, g, 1, normal).fails(t, permitgate.ErrQueueFull)
			wantServedInTurn(t, g, w)
		}
	})
}

func TestLoweringTheQueuesBoundPutsNobodyOutAndNewcomersThenSwapOneForOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1)
		waiters := enqueueMany(t, g, 3)
		must(t, g.ResizeQueue(1))
		wantEqual(t, "snapshot", g.Snapshot(), permitgate.Snapshot{Capacity: 1, Active: 1, Pending: 3, QueueCapacity: 1})
		wantEqual(t, "QueueCapacity", g.QueueCapacity(), 1)
		wantEqual(t, "Levels' QueueCapacity", g.Levels().QueueCapacity, 1)
		wantEqual(t, "IsFull", g.IsFull(), true)
		ask(t, g, 1, normal).fails(t, permitgate.ErrQueueFull)

		urgent := enqueueAt(t, g, 1, high)
		waiters[2].fails(t, permitgate.ErrQueueFull)
		wantServedInTurn(t, g, urgent, waiters[0])
		ask(t, g, 1, normal).fails(t, permitgate.ErrQueueFull)
		wantServedInTurn(t, g, waiters[1])
		enqueue(t, g, 1)
	})
}

func TestRaisingTheQueuesBoundMakesRoomAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1, permitgate.WithQueueCapacity(0))
		for bound := range 3 {
			ask(t, g, 1, normal).fails(t, permitgate.ErrQueueFull)
			must(t, g.ResizeQueue(bound+1))
			wantEqual(t, "IsFull", g.IsFull(), false)
			enqueue(t, g, 1)
		}
		must(t, g.ResizeQueue(permitgate.Unbounded))
		enqueueMany(t, g, 300)
	})
}

func TestResizeQueueRefusesANegativeBoundAndThenAClosedGate(t *testing.T) {
	g := newGate(t, 1, permitgate.WithQueueCapacity(5))
	err := g.ResizeQueue(-7)
	wantError(t, err, permitgate.ErrInvalidConfig)
	wantMessage(t, err, "-7")
	g.Close()
	wantError(t, g.ResizeQueue(-7), permitgate.ErrInvalidConfig)
	wantError(t, g.ResizeQueue(1), permitgate.ErrClosed)
	wantEqual(t, "QueueCapacity", g.QueueCapacity(), 5)
}

func TestEveryPriorityGetsItsWholeMaxWaitAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxWait = time.Minute
		g := fullGate(t, 1, permitgate.WithMaxWait(maxWait))
		start := time.Now()
		var waiters []*waiter
		// The oldest is served last, and the next is never the first.
		for _, priority := range []permitgate.Priority{low, normal, high, low, permitgate.PriorityCritical, math.MinInt8} {
			waiters = append(waiters, enqueueAt(t, g, 1, priority))
			time.Sleep(time.Second)
		}
		for i, w := range waiters {
			time.Sleep(time.Until(start.Add(maxWait + time.Duration(i)*time.Second - 1)))
			w.waits(t)
			time.Sleep(time.Nanosecond)
			w.fails(t, permitgate.ErrWaitTimeout)
		}
		wantCounts(t, g, counts{active: 1})
	})
}

func TestALowPriorityStarvesUntilItsMaxWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1, permitgate.WithMaxWait(time.Minute), permitgate.WithMaxBypass(0))
		starved := enqueueAt(t, g, 1, low)
		for range 60 {
			wantServedInTurn(t, g, enqueue(t, g, 1))
			starved.waits(t)
			time.Sleep(time.Second)
		}
		starved.fails(t, permitgate.ErrWaitTimeout)
	})
}

func TestResetAndCloseReachEveryPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1)
		for _, end := range []struct {
			do   func()
			want error
		}{{func() { must(t, g.Reset()) }, permitgate.ErrReset}, {g.Close, permitgate.ErrClosed}} {
			waiters := []*waiter{enqueueAt(t, g, 1, math.MinInt8), enqueueAt(t, g, 1, math.MaxInt8), enqueue(t, g, 1)}
			end.do()
			for _, w := range waiters {
				w.fails(t, end.want)
			}
			wantCounts(t, g, counts{active: 1})
		}
	})
}

// enqueueMany queues that many waiters of one unit at normal priority.
func enqueueMany(t *testing.T, g *permitgate.Gate, n int) (waiters []*waiter) {
	t.Helper()
	for range n {
		waiters = append(waiters, enqueue(t, g, 1))
	}
	return waiters
}
