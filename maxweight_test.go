package permitgate_test

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

func TestAMaxWeightBelowOneIsRefusedByNameAndValue(t *testing.T) {
	for _, units := range []int64{0, -3, math.MinInt64} {
		g, err := permitgate.New(1, permitgate.WithMaxWeight(units))
		wantError(t, err, permitgate.ErrInvalidConfig)
		wantMessage(t, err, "WithMaxWeight", fmt.Sprint(units))
		wantEqual(t, "gate", g, nil)
	}
}

func TestAWeightAboveTheMaxIsTooHeavyEvenIfItFits(t *testing.T) {
	g := newGate(t, 10, permitgate.WithMaxWeight(3))
	for _, capacity := range []int64{10, 0, 100} {
		must(t, g.Resize(capacity))
		wantRefusal(t, permitgate.ErrTooHeavy)(g.TryAcquireN(4))
		wantRefusal(t, permitgate.ErrTooHeavy)(g.AcquireN(t.Context(), 4))
		wantError(t, g.DoN(t.Context(), 4, nil), permitgate.ErrTooHeavy)
		wantError(t, permitgate.Run(t.Context(), g, permitgate.Request{Weight: 4}, nil), permitgate.ErrTooHeavy)
		wantError(t, g.Screen(permitgate.Request{Weight: 4}), permitgate.ErrTooHeavy)
		wantCounts(t, g, counts{available: capacity})
	}
	for range 5 { // the max is of one call, and not of all that is held
		hold(t, g, 3)
	}
	g.Close()
	wantRefusal(t, permitgate.ErrClosed)(g.TryAcquireN(4))
}

func TestAWeightAboveTheMaxIsTooHeavyWhileOthersWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 10, permitgate.WithMaxWeight(3))
		enqueue(t, g, 3)
		wantRefusal(t, permitgate.ErrTooHeavy)(g.TryAcquireN(4))
		ask(t, g, 4, high).fails(t, permitgate.ErrTooHeavy)
	})
}

func TestACallerWithinTheMaxWeightWaitsForACapacityThatCanHoldIt(t *testing.T) {
	for _, capacity := range []int64{2, 0} {
		inBubble(t, fmt.Sprint("capacity ", capacity), func(t *testing.T) {
			g := newGate(t, 2, permitgate.WithMaxWeight(5))
			must(t, g.Resize(capacity))
			wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquireN(5))
			must(t, g.Screen(permitgate.Request{Weight: 5}))
			w := enqueue(t, g, 5)
			must(t, g.Resize(4))
			w.waits(t)
			must(t, g.Resize(5))
			w.succeeds(t)
		})
	}
}

func TestWaitersWithinTheMaxWeightKeepTheirPlacesThroughAnyShrink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 3, permitgate.WithMaxWeight(3), permitgate.WithMaxBypass(0))
		heavy, light := enqueue(t, g, 3), enqueue(t, g, 1)
		must(t, g.Resize(1))
		must(t, g.Resize(0))
		g.Release(3)
		synctest.Wait()
		wantCounts(t, g, counts{pending: 2})

		must(t, g.Resize(3))
		heavy.succeeds(t)
		wantServedInTurn(t, g, light)
	})
}

func TestTheQueuesLimitsStillHoldAtACapacityOfZero(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithMaxWeight(1), permitgate.WithShedding(),
			permitgate.WithQueueCapacity(1), permitgate.WithMaxWait(time.Minute))
		must(t, g.Resize(0))
		w := enqueue(t, g, 1)
		ask(t, g, 1, normal).fails(t, permitgate.ErrQueueFull)
		time.Sleep(time.Minute)
		w.fails(t, permitgate.ErrWaitTimeout)
	})
}

func TestTheLargestMaxWeightWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1, permitgate.WithMaxWeight(math.MaxInt64))
		w := enqueue(t, g, math.MaxInt64)
		must(t, g.Resize(math.MaxInt64))
		wantServedInTurn(t, g, w)
	})
}

func TestOnlyAWaiterThatAShrinkFailsGetsErrShrunk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 4)
		heavy := []*waiter{enqueueAt(t, g, 3, low), enqueueAt(t, g, 4, normal), enqueueAt(t, g, 3, high)}
		light := enqueue(t, g, 2)
		must(t, g.Resize(2))
		for _, w := range heavy {
			w.fails(t, permitgate.ErrShrunk, permitgate.ErrTooHeavy)
			wantEqual(t, "matches ErrOverloaded", errors.Is(w.err, permitgate.ErrOverloaded), false)
		}
		light.waits(t)

		newcomer := ask(t, g, 3, normal)
		newcomer.fails(t, permitgate.ErrTooHeavy)
		must(t, g.Resize(0))
		light.fails(t, permitgate.ErrUnavailable)
		for _, err := range []error{newcomer.err, light.err} {
			wantEqual(t, "matches ErrShrunk", errors.Is(err, permitgate.ErrShrunk), false)
		}
	})
}

func wantBacklog(t *testing.T, g *permitgate.Gate, units, heaviest int64) {
	t.Helper()
	synctest.Wait()
	gotUnits, gotHeaviest := g.Backlog()
	wantEqual(t, "backlog's units and heaviest", [2]int64{gotUnits, gotHeaviest}, [2]int64{units, heaviest})
}

func TestTheBacklogFollowsWaitersHoweverTheyComeAndGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 9, permitgate.WithQueueCapacity(4))
		wantBacklog(t, g, 0, 0)
		enqueueAt(t, g, 9, low)
		cancelled := enqueueAt(t, g, 7, high)
		enqueue(t, g, 5)
		enqueue(t, g, 1)
		wantBacklog(t, g, 22, 9)

		enqueue(t, g, 2) // puts out the 9
		wantBacklog(t, g, 15, 7)
		cancelled.cancel()
		wantBacklog(t, g, 8, 5)
		g.Release(1)
		wantBacklog(t, g, 7, 5)
		must(t, g.Resize(4))
		wantBacklog(t, g, 2, 2)
		g.Close()
		wantBacklog(t, g, 0, 0)
	})
}

func TestTheBacklogSaturatesAndComesBackExact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, math.MaxInt64, permitgate.WithInitialTokens(0))
		huge := []*waiter{enqueue(t, g, math.MaxInt64), enqueue(t, g, math.MaxInt64), enqueueAt(t, g, math.MaxInt64, high)}
		enqueue(t, g, 3)
		for _, w := range huge {
			wantBacklog(t, g, math.MaxInt64, math.MaxInt64)
			w.cancel()
		}
		wantBacklog(t, g, 3, 3)
	})
}

func TestAWaiterThatOutweighsTheCapacityBlocksNobodyAndThenGetsItsExactBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2, permitgate.WithMaxWeight(3), permitgate.WithMaxBypass(1))
		heavy := enqueue(t, g, 3)
		for range 20 {
			hold(t, g, 1).Release()
		}
		holder := hold(t, g, 1)
		must(t, g.Resize(3))
		hold(t, g, 1).Release()
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
		holder.Release()
		heavy.succeeds(t)
	})
}
