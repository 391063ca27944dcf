package permitgate_test

import (
	"context"
	"math"
	"testing"
	"testing/synctest"

	"github.com/permitgate/permitgate"
)

// withAndWithoutWaiters runs a test twice on a gate of 10 units: as it is, and
// with a waiter that the test never satisfies. One unit is held throughout.
func withAndWithoutWaiters(t *testing.T, test func(t *testing.T, g *permitgate.Gate, pending int)) {
	for pending, name := range []string{"uncontended", "contended"} {
		inBubble(t, name, func(t *testing.T) {
			g := newGate(t, 10)
			hold(t, g, 1)
			for range pending {
				enqueue(t, g, 10)
			}
			test(t, g, pending)
		})
	}
}

func TestRule08PermitReleasesOnceHoweverOftenItIsAsked(t *testing.T) {
	withAndWithoutWaiters(t, func(t *testing.T, g *permitgate.Gate, pending int) {
		p := hold(t, g, 3)
		p.Release()
		hold(t, g, 3)
		p.Release()
		p.Release()
		wantCounts(t, g, counts{available: 6, active: 4, pending: pending})
	})
}

func TestRule08PermitReleasesOnceFromManyGoroutines(t *testing.T) {
	withAndWithoutWaiters(t, func(t *testing.T, g *permitgate.Gate, pending int) {
		for range 200 {
			p := hold(t, g, 3)
			together(4, func(int) {
				p.Release()
				if active := g.Active(); active != 1 {
					t.Errorf("%d active when a Release returned, want 1", active)
				}
			})
			wantCounts(t, g, counts{available: 9, active: 1, pending: pending})
		}
	})
}

// Serving a waiter out of turn is the slowest release, so the others overlap it.
func TestRule08SecondReleaseReturnsOnlyOnceTheFirstHasTakenEffect(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2)
		hold(t, g, 1)
		p := hold(t, g, 1)
		enqueue(t, g, 2)
		for range 100 {
			light := enqueue(t, g, 1)
			together(4, func(int) {
				p.Release()
				if pending := g.Pending(); pending != 1 {
					t.Errorf("%d pending when a Release returned, want 1", pending)
				}
			})
			p = light.succeeds(t)
		}
	})
}

func TestRule08DoubleAndNilReleasesLeaveAnotherHolderAlone(t *testing.T) {
	g := newGate(t, 2)
	a, _ := hold(t, g, 1), hold(t, g, 1)
	refused, err := g.TryAcquire()
	wantError(t, err, permitgate.ErrUnavailable)

	a.Release()
	a.Release()
	refused.Release()
	new(permitgate.Permit).Release()
	wantCounts(t, g, counts{available: 1, active: 1})
}

func TestRule08PermitReleasesOnAClosedGate(t *testing.T) {
	g := newGate(t, 2)
	p := hold(t, g, 2)
	g.Close()
	p.Release()
	wantCounts(t, g, counts{available: 2})
}

func TestRule08PermitNeverTakesHeldBelowZero(t *testing.T) {
	for pending, name := range []string{"uncontended", "contended"} {
		inBubble(t, name, func(t *testing.T) {
			g := newGate(t, 5, permitgate.WithInitialTokens(3))
			p := hold(t, g, 3)
			for range pending {
				enqueue(t, g, 4)
			}
			g.Release(2)
			p.Release()
			wantCounts(t, g, counts{available: 3, active: 2, withheld: 2, pending: pending})
		})
	}
}

func TestRule08DoPassesItsContextAndReturnsItsFunctionsError(t *testing.T) {
	g := newGate(t, 5)
	for _, result := range []error{nil, errBoom} {
		err := g.DoN(t.Context(), 3, func(ctx context.Context) error {
			wantEqual(t, "context", ctx, t.Context())
			wantCounts(t, g, counts{available: 2, active: 3})
			return result
		})
		wantEqual(t, "error", err, result)
		wantCounts(t, g, counts{available: 5})
	}
}

func TestRule08DoReleasesOnPanicAndGoexit(t *testing.T) {
	for _, exit := range abruptExits {
		t.Run(exit.name, func(t *testing.T) {
			g := newGate(t, 3)
			fn := func(context.Context) error { exit.now(); return nil }
			exit.ends(t, func() { _ = g.Do(t.Context(), fn) })
			exit.ends(t, func() { _ = g.DoN(t.Context(), 3, fn) })
			wantCounts(t, g, counts{available: 3})
		})
	}
}

func TestRule09BareReleaseReturnsHeldUnitsThenWithheldOnes(t *testing.T) {
	g := newGate(t, 10, permitgate.WithInitialTokens(6))
	hold(t, g, 3)
	wantEqual(t, "freed", g.Release(2), 2)
	wantCounts(t, g, counts{available: 5, active: 5, withheld: 4})
	wantEqual(t, "freed", g.Release(2), 2)
	wantCounts(t, g, counts{available: 7, active: 3, withheld: 3})
	wantEqual(t, "freed", g.Release(math.MaxInt64), 3)
	wantEqual(t, "freed", g.Release(1), 0)
	wantCounts(t, g, counts{available: 10})
}

func TestRule09OverReleaseWithWaitersAdmitsNoMoreThanTheCapacity(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 2)
		hold(t, g, 2)
		a, b, c := enqueue(t, g, 1), enqueue(t, g, 1), enqueue(t, g, 1)
		wantEqual(t, "freed", g.Release(100), 0)
		a.succeeds(t)
		b.succeeds(t)
		c.waits(t)
		wantCounts(t, g, counts{active: 2, pending: 1})
	})
}

func TestRule09RefillNeverFreesAHoldersUnits(t *testing.T) {
	g := newGate(t, 10, permitgate.WithInitialTokens(6))
	hold(t, g, 3)
	wantEqual(t, "freed", g.Refill(1), 1)
	wantCounts(t, g, counts{available: 4, active: 6, withheld: 3})
	wantEqual(t, "freed", g.Refill(math.MaxInt64), 3)
	wantEqual(t, "freed", g.Refill(1), 0)
	wantCounts(t, g, counts{available: 7, active: 3})
}

func TestRule09CountsBelowOneDoNothing(t *testing.T) {
	g := newGate(t, 3, permitgate.WithInitialTokens(2))
	hold(t, g, 1)
	for _, units := range []int64{0, -1, math.MinInt64} {
		wantEqual(t, "Release", g.Release(units), 0)
		wantEqual(t, "Refill", g.Refill(units), 0)
	}
	wantCounts(t, g, counts{available: 1, active: 2, withheld: 1})
}

func TestRule09UnitsThatGoToWaitersAreNotReportedAsFreed(t *testing.T) {
	for _, c := range []struct {
		name     string
		tokens   int64
		giveBack func(*permitgate.Gate, int64) int64
	}{
		{"Release of held", 10, (*permitgate.Gate).Release},
		{"Release of withheld", 0, (*permitgate.Gate).Release},
		{"Refill", 0, (*permitgate.Gate).Refill},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			g := newGate(t, 10, permitgate.WithInitialTokens(c.tokens))
			if c.tokens > 0 {
				hold(t, g, c.tokens)
			}
			w := enqueue(t, g, 3)
			wantEqual(t, "freed while the waiter does not fit", c.giveBack(g, 2), 2)
			wantEqual(t, "freed when Available falls", c.giveBack(g, 1), 0)
			w.succeeds(t).Release()

			w = enqueue(t, g, 4)
			wantEqual(t, "freed beyond the waiter's share", c.giveBack(g, 6), 2)
			w.succeeds(t)
			wantEqual(t, "Available", g.Available(), 5)
		})
	}
}

func TestRule09FreedCountsGrowthBelowZeroToo(t *testing.T) {
	g := newGate(t, 5)
	hold(t, g, 5)
	must(t, g.Resize(1))
	wantEqual(t, "freed", g.Release(2), 2)
	wantCounts(t, g, counts{available: -2, active: 3})
}
