package backpressure

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/permitgate/permitgate"
)

// overdrawn returns a gate of capacity 4 with 7 units held.
func overdrawn(t *testing.T) (g *Gate, four, three *Permit) {
	t.Helper()
	g = newGate(t, WithCapacity(4), WithRefillAmount(3))
	four = hold(t, g, 4)
	borrower := produce(t.Context(), g, 3)
	pass(interval)
	borrower.want(t, nil)
	wantCounts(t, g, counts{active: 7, lent: 3})
	return g, four, borrower.permit
}

func TestLentUnitsAreTakenBackAsTheyAreReleasedOnceNobodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, four, three := overdrawn(t)
		four.Release()
		wantCounts(t, g, counts{active: 3, available: 1})
		three.Release()
		wantCounts(t, g, counts{available: 4})
	})
}

func TestLentUnitsPassToWaitersWhileThereAreAny(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _, three := overdrawn(t)
		waiter := produce(t.Context(), g, 2)
		three.Release()
		waiter.want(t, nil)
		wantCounts(t, g, counts{active: 6, lent: 2})
	})
}

func TestUnitsSavedUpForAWaiterAreTakenBackWhenItLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithCapacity(10), WithMaxWait(5*interval/2))
		hold(t, g, 10)
		heavy := produce(t.Context(), g, 10)
		pass(2 * interval)
		wantCounts(t, g, counts{active: 10, available: 4, lent: 4, pending: 1})
		pass(interval / 2)
		heavy.want(t, permitgate.ErrWaitTimeout)
		wantCounts(t, g, counts{active: 10})
	})
}

func TestAHolderThatAcquiresAgainTimesOutOrGetsALoanAndKeepsItsPermit(t *testing.T) {
	for ceiling, want := range map[int64]error{1: context.DeadlineExceeded, 2: nil} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(t, WithCapacity(1), WithCeiling(ceiling))
			hold(t, g, 1)
			ctx, cancel := context.WithTimeout(t.Context(), 3*interval)
			defer cancel()
			wantError(t, g.Do(ctx, func(context.Context) error { return nil }), want)
			wantCounts(t, g, counts{active: 1})
		})
	}
}

func TestAWeightIsCheckedAgainstTheConfiguredCapacityDuringALoan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _, _ := overdrawn(t)
		produce(t.Context(), g, 5).want(t, permitgate.ErrTooHeavy)
		_, err := g.TryAcquireN(5)
		if want := "permitgate: weight exceeds capacity: weight 5, capacity 4"; err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	})
}

func TestResetFailsWaitersAndCountsAvailableAgainstTheConfiguredCapacity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithCapacity(10))
		hold(t, g, 5)
		heavy := produce(t.Context(), g, 10)
		pass(2 * interval)

		wantError(t, g.Reset(permitgate.WithAvailable(-1)), permitgate.ErrInvalidConfig)
		wantCounts(t, g, counts{active: 5, available: 9, lent: 4, pending: 1})

		reason := errors.New("failover")
		wantError(t, g.Reset(permitgate.WithReason(reason), permitgate.WithAvailable(2)), nil)
		heavy.want(t, permitgate.ErrReset)
		heavy.want(t, reason)
		wantCounts(t, g, counts{active: 8, withheld: 3, available: 2})
	})
}

func TestCloseThenDrainWaitsForLentUnitsToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, four, three := overdrawn(t)
		waiter := produce(t.Context(), g, 1)
		g.Close()
		waiter.want(t, permitgate.ErrClosed)
		wantError(t, g.Reset(), permitgate.ErrClosed)

		four.Release()
		wantCounts(t, g, counts{active: 3, available: 1})
		ctx, cancel := context.WithTimeout(t.Context(), 10*interval)
		defer cancel()
		wantError(t, g.Drain(ctx), context.DeadlineExceeded)

		go three.Release()
		wantError(t, g.Drain(t.Context()), nil)
		wantCounts(t, g, counts{available: 4})
	})
}
