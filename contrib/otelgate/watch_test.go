package otelgate_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/backpressure"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/twopc"
)

func TestAGatesLevelsFollowItUntilItIsUnregistered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		g := must(permitgate.New(5, permitgate.WithInitialTokens(3), permitgate.WithQueueCapacity(7)))
		registration := must(r.Watch(g))
		for range 4 {
			start(t.Context(), g.Acquire)
		}
		r.wantNonzeroLevels(t, series{"capacity": 5, "active": 5, "withheld": 2, "pending": 1, "queue.capacity": 7})

		if err := g.Resize(9); err != nil {
			t.Fatal(err)
		}
		r.wantNonzeroLevels(t, series{"capacity": 9, "active": 6, "withheld": 2, "queue.capacity": 7})

		if err := registration.Unregister(); err != nil {
			t.Fatal(err)
		}
		r.wantLevels(t, series{})
	})
}

func TestACapReportsItsSlots(t *testing.T) {
	r, c := newRig(), must(permitgate.NewCap(3))
	must(r.Watch(c))
	if err := c.Admit(); err != nil {
		t.Fatal(err)
	}
	r.wantNonzeroLevels(t, series{"capacity": 3, "active": 1})
}

func TestABudgetReportsAdoptedTransactionsAboveItsCapacity(t *testing.T) {
	r, b := newRig(), must(twopc.New(1))
	must(r.Watch(b))
	b.Adopt("a", time.Minute)
	b.Adopt("b", time.Minute)
	r.wantNonzeroLevels(t, series{"capacity": 1, "active": 2})
}

func TestABulkheadReportsItsTotalsAndNoKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, b := newRig(), must(bulkhead.NewKeyed(2, bulkhead.WithTotal(10), bulkhead.WithQueueCapacity(permitgate.Unbounded)))
		must(r.Watch(b))
		for _, tenant := range []string{"noisy", "noisy", "noisy", "quiet"} {
			start(t.Context(), func(ctx context.Context) (*bulkhead.Permit, error) { return b.Acquire(ctx, tenant) })
		}
		r.wantNonzeroLevels(t, series{"capacity": 10, "active": 3, "pending": 1, "partition.count": 2})
	})
}

func TestBackpressureReportsWhatIsLent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		g := must(backpressure.New(backpressure.WithCapacity(2), backpressure.WithObserver(r.Observer())))
		must(r.Watch(g))
		for range 3 {
			must(g.Acquire(t.Context()))
		}
		r.wantNonzeroLevels(t, series{"capacity": 3, "active": 3, "lent": 1, "queue.capacity": 1000})
		r.wantOutcomes(t, series{"admitted": 3})
	})
}

func TestAFullTenantShowsInPendingAndNotInHowFullItsBulkheadIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, b := newRig(), must(bulkhead.NewKeyed(4, bulkhead.WithMaxKeys(1000), bulkhead.WithQueueCapacity(permitgate.Unbounded)))
		defer b.Close()
		must(r.Watch(b))
		must(b.TryAcquireN("a", 4))
		go func() { _, _ = b.Acquire(t.Context(), "a") }()
		synctest.Wait()
		r.wantNonzeroLevels(t, series{"capacity": 4000, "active": 4, "pending": 1, "partition.count": 1})
	})
}
