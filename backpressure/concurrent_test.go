package backpressure

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// These tests put every sleep, deadline and refill on whole milliseconds of a
// bubble's clock. Whatever falls due at one instant then runs in parallel, so
// refills race with the other calls at every step.

func millis(most int) time.Duration { return time.Duration(rand.IntN(most+1)) * time.Millisecond }

// together runs n copies of step, that many times each.
func together(group *sync.WaitGroup, n, times int, step func()) {
	for range n {
		group.Go(func() {
			for range times {
				step()
			}
		})
	}
}

func TestUnderEveryKindOfCallAtOnceTheCeilingHoldsAndSnapshotsAreConsistent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const capacity, ceiling = 4, 9
		g := newGate(t, WithCapacity(capacity), WithCeiling(ceiling), WithRefillInterval(time.Millisecond))
		var held, overdrafts atomic.Int64
		var group sync.WaitGroup
		together(&group, 5, 600, func() {
			time.Sleep(millis(4))
			ctx, cancel := context.WithTimeout(t.Context(), millis(4))
			defer cancel()
			weight := 1 + rand.Int64N(capacity)
			_ = g.DoN(ctx, weight, func(context.Context) error {
				if now := held.Add(weight); now > ceiling {
					t.Errorf("%d units held", now)
				} else if now > capacity {
					overdrafts.Add(1)
				}
				time.Sleep(millis(3))
				held.Add(-weight)
				return nil
			})
		})
		together(&group, 1, 2500, func() {
			time.Sleep(time.Millisecond)
			for range 4 {
				if s := g.Snapshot(); !consistent(g, s) {
					t.Errorf("inconsistent: %+v", s)
				}
				p, _ := g.TryAcquire()
				runtime.Gosched()
				p.Release()
			}
		})
		together(&group, 1, 100, func() {
			time.Sleep(millis(50))
			_ = g.Reset(permitgate.WithAvailable(rand.Int64N(capacity+2) - 1))
		})
		group.Wait()

		if overdrafts.Load() == 0 {
			t.Error("nothing was ever lent")
		}
		wantError(t, g.Reset(permitgate.WithAvailable(capacity)), nil)
		wantCounts(t, g, counts{available: capacity})
	})
}

// The capacity is held throughout, so every unit that moves is a lent one. The
// producers have no deadline, so one lost start of the timer would be a deadlock,
// which the bubble reports.
func TestWithTheCapacityStuckEveryProducerIsServedAndNoTryIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithCapacity(4), WithRefillAmount(3), WithRefillInterval(time.Millisecond))
		hold(t, g, 4)
		var group sync.WaitGroup
		together(&group, 2, 700, func() {
			time.Sleep(millis(2))
			p, err := g.AcquireN(t.Context(), 1+rand.Int64N(4))
			if err != nil {
				t.Error(err)
			}
			time.Sleep(millis(1))
			p.Release()
		})
		together(&group, 2, 1500, func() {
			time.Sleep(time.Millisecond)
			for range 20 {
				if p, err := g.TryAcquire(); !errors.Is(err, permitgate.ErrUnavailable) {
					t.Errorf("a try got %v, want a refusal", err)
					p.Release()
				}
			}
		})
		group.Wait()
		wantCounts(t, g, counts{active: 4})
	})
}

func TestAWaiterCancelledAsARefillServesItLeaksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithCapacity(1))
		hold(t, g, 1)
		for range 500 {
			ctx, cancel := context.WithTimeout(t.Context(), interval)
			p, err := g.Acquire(ctx)
			cancel()
			if (p == nil) != errors.Is(err, context.DeadlineExceeded) {
				t.Fatalf("got permit %v and error %v", p != nil, err)
			}
			p.Release()
			wantCounts(t, g, counts{active: 1})
		}
	})
}

func TestExactlyOneOfManyTriesWinsTheLastUnit(t *testing.T) {
	g := newGate(t, WithCapacity(10))
	hold(t, g, 9)
	var wins atomic.Int64
	var group sync.WaitGroup
	together(&group, 100, 1, func() {
		if _, err := g.TryAcquire(); err == nil {
			wins.Add(1)
		}
	})
	group.Wait()
	if wins.Load() != 1 {
		t.Errorf("%d tries won", wins.Load())
	}
}

func TestUnitsAreBackWhenEitherOfTwoReleasesReturns(t *testing.T) {
	g := newGate(t, WithCapacity(2))
	hold(t, g, 1)
	for range 1000 {
		p := hold(t, g, 1)
		var group sync.WaitGroup
		together(&group, 2, 1, func() {
			p.Release()
			if s := g.Snapshot(); s.Active != 1 {
				t.Errorf("after a release: %+v", s)
			}
		})
		group.Wait()
	}
}
