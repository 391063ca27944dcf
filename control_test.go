package permitgate_test

import (
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"weak"

	"github.com/permitgate/permitgate"
)

func TestRule10ResetFailsEveryWaiterWithErrResetAndTheReason(t *testing.T) {
	for name, c := range map[string]struct {
		opts []permitgate.ResetOption
		want []error
	}{
		"reason":     {[]permitgate.ResetOption{permitgate.WithReason(errBoom)}, []error{permitgate.ErrReset, errBoom}},
		"nil reason": {[]permitgate.ResetOption{permitgate.WithReason(nil)}, []error{permitgate.ErrReset}},
		"no reason":  {nil, []error{permitgate.ErrReset}},
	} {
		inBubble(t, name, func(t *testing.T) {
			g := newGate(t, 3)
			hold(t, g, 3)
			queue := []*waiter{enqueue(t, g, 1), enqueue(t, g, 3), enqueue(t, g, 2)}
			must(t, g.Reset(c.opts...))
			wantCounts(t, g, counts{active: 3})
			for _, w := range queue {
				w.fails(t, c.want...)
			}
		})
	}
}

func TestRule10HoldersKeepTheirUnitsAndTheGateStaysUsable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2)
		a, b := hold(t, g, 1), hold(t, g, 1)
		must(t, g.Reset())
		must(t, g.Reset(permitgate.WithAvailable(2)))
		wantCounts(t, g, counts{active: 2})

		w := enqueue(t, g, 1)
		a.Release()
		b.Release()
		w.succeeds(t).Release()
		wantCounts(t, g, counts{available: 2})
	})
}

func TestRule10WithAvailableWithholdsTheRestOfTheRoom(t *testing.T) {
	for _, c := range []struct {
		capacity, available int64
		want                counts
	}{
		{10, 0, counts{active: 10, withheld: 6}},
		{10, 1, counts{available: 1, active: 9, withheld: 5}},
		{10, 6, counts{available: 6, active: 4}},
		{10, math.MaxInt64, counts{available: 6, active: 4}},
		{3, 0, counts{available: -1, active: 4}},
		{3, 2, counts{available: -1, active: 4}},
	} {
		g := newGate(t, 10, permitgate.WithInitialTokens(7))
		hold(t, g, 4)
		must(t, g.Resize(c.capacity))
		must(t, g.Reset(permitgate.WithAvailable(c.available)))
		wantCounts(t, g, c.want)
	}
}

func TestRule10UnitsThatAResetRestoresDoNotSaveItsWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2, permitgate.WithInitialTokens(0))
		w := enqueue(t, g, 1)
		must(t, g.Reset(permitgate.WithAvailable(2)))
		w.fails(t, permitgate.ErrReset)
		wantCounts(t, g, counts{available: 2})
	})
}

func TestRule10PlainResetLeavesWithheldUnitsAlone(t *testing.T) {
	g := newGate(t, 5, permitgate.WithInitialTokens(2))
	must(t, g.Reset())
	wantCounts(t, g, counts{available: 2, active: 3, withheld: 3})
}

func TestRule10BadResetChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2, permitgate.WithInitialTokens(0))
		w := enqueue(t, g, 1)
		err := g.Reset(permitgate.WithReason(errBoom), permitgate.WithAvailable(-1))
		wantError(t, err, permitgate.ErrInvalidConfig)
		wantMessage(t, err, "WithAvailable", "-1")
		wantError(t, g.Reset(nil), permitgate.ErrInvalidConfig)
		w.waits(t)
		wantCounts(t, g, counts{active: 2, withheld: 2, pending: 1})
	})
}

func TestRule11ShrinkRevokesNothingAndAdmitsOnlyOnceHoldersMakeRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 5)
		a, b, c := hold(t, g, 2), hold(t, g, 1), hold(t, g, 2)
		must(t, g.Resize(2))
		wantCounts(t, g, counts{available: -3, active: 5})

		w := enqueue(t, g, 1)
		a.Release()
		wantCounts(t, g, counts{available: -1, active: 3, pending: 1})
		b.Release()
		w.waits(t)
		c.Release()
		w.succeeds(t)
		wantCounts(t, g, counts{available: 1, active: 1})
	})
}

func TestRule11WithheldIsCutToTheNewRoom(t *testing.T) {
	g := newGate(t, 10, permitgate.WithInitialTokens(4))
	hold(t, g, 3)
	for _, want := range []counts{
		{available: 11, active: 9, withheld: 6},
		{active: 9, withheld: 6},
		{active: 5, withheld: 2},
		{available: 5, active: 5, withheld: 2},
		{available: -1, active: 3},
	} {
		must(t, g.Resize(want.available+want.active))
		wantCounts(t, g, want)
	}
}

func TestRule11GrowthServesTheWaitersThatNowFit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 3)
		hold(t, g, 3)
		a, b, c := enqueue(t, g, 2), enqueue(t, g, 2), enqueue(t, g, 1)
		must(t, g.Resize(6))
		wantCounts(t, g, counts{active: 6, pending: 1})
		a.succeeds(t)
		b.waits(t)
		c.succeeds(t)
	})
}

func TestRule11WaitersHeavierThanTheNewCapacityLeaveAndUnblockTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 5, permitgate.WithMaxBypass(0))
		hold(t, g, 1)
		five, one, three, four := enqueue(t, g, 5), enqueue(t, g, 1), enqueue(t, g, 3), enqueue(t, g, 4)
		must(t, g.Resize(3))
		wantCounts(t, g, counts{available: 1, active: 2, pending: 1})
		five.fails(t, permitgate.ErrTooHeavy)
		one.succeeds(t)
		three.waits(t)
		four.fails(t, permitgate.ErrTooHeavy)
	})
}

func TestRule11ResizeToZeroSwitchesTheGateOffUntilTheNextResize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		p := hold(t, g, 1)
		w := enqueue(t, g, 1)
		must(t, g.Resize(0))
		w.fails(t, permitgate.ErrUnavailable)
		wantCounts(t, g, counts{available: -1, active: 1})

		p.Release()
		must(t, g.Reset(permitgate.WithAvailable(1)))
		wantRefusal(t, permitgate.ErrUnavailable)(g.Acquire(t.Context()))
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())

		must(t, g.Resize(2))
		hold(t, g, 2)
	})
}

func TestRule11NegativeCapacityChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		hold(t, g, 1)
		w := enqueue(t, g, 1)
		err := g.Resize(-3)
		wantError(t, err, permitgate.ErrInvalidConfig)
		wantMessage(t, err, "capacity", "-3")
		w.waits(t)
		wantCounts(t, g, counts{active: 1, pending: 1})
	})
}

func TestRule12CloseFailsWaitersAndLaterAcquires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 3)
		hold(t, g, 2)
		a, b := enqueue(t, g, 2), enqueue(t, g, 3)
		g.Close()
		wantCounts(t, g, counts{available: 1, active: 2})
		a.fails(t, permitgate.ErrClosed)
		b.fails(t, permitgate.ErrClosed)
		wantRefusal(t, permitgate.ErrClosed)(g.Acquire(t.Context()))
		wantRefusal(t, permitgate.ErrClosed)(g.TryAcquire())
	})
}

func TestRule12ClosedGateStaysClosedAndUnchanged(t *testing.T) {
	g := newGate(t, 3, permitgate.WithInitialTokens(2), permitgate.WithQueueCapacity(4))
	g.Close()
	wantError(t, g.Resize(9), permitgate.ErrClosed)
	wantError(t, g.Reset(permitgate.WithAvailable(3)), permitgate.ErrClosed)
	together(4, func(int) { g.Close() })
	wantEqual(t, "snapshot", g.Snapshot(),
		permitgate.Snapshot{Capacity: 3, Available: 2, Active: 1, Withheld: 1, QueueCapacity: 4, Closed: true})
	wantRefusal(t, permitgate.ErrClosed)(g.TryAcquire())
}

func TestRule12IdleGateIsCollectedWithoutClose(t *testing.T) {
	var gate weak.Pointer[permitgate.Gate]
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		p := hold(t, g, 1)
		w := enqueue(t, g, 1)
		p.Release()
		w.succeeds(t).Release()
		gate = weak.Make(g)
	})
	runtime.GC()
	runtime.GC()
	wantEqual(t, "gate after collection", gate.Value(), nil)
}

func TestRule11AReleaseAfterAShrinkIsNotHandedToAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2)
		first, second := hold(t, g, 1), hold(t, g, 1)
		next, last := enqueue(t, g, 1), enqueue(t, g, 1)
		must(t, g.Resize(1))
		first.Release()
		wantCounts(t, g, counts{active: 1, pending: 2})
		second.Release()
		next.succeeds(t).Release()
		last.succeeds(t)
	})
}
