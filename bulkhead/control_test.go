package bulkhead_test

import (
	"context"
	"errors"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

var errFailover = errors.New("failover")

func TestResetFailsTheWaitersAndSparesTheHolders(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b := build(t, 1)
		first, second := hold(t, b, "a", 1), hold(t, b, "b", 1)
		for _, reason := range []error{errFailover, nil, context.Canceled} {
			waiters := []*caller{start(b, "a", 1), start(b, "a", 1), start(b, "b", 1)}
			wantErr(t, b.Reset(bulkhead.WithReason(reason)), nil)
			wantLoad(t, b, 2, 0)
			for _, waiter := range waiters {
				if waiter.returns(t, permitgate.ErrReset); reason != nil {
					wantErr(t, waiter.err, reason)
				}
			}
		}
		later := start(b, "a", 1).waits(t)
		first.Release()
		second.Release()
		later.returns(t, nil).permit.Release()
		wantIdle(t, b)
	})
}

// The light waiters would fit the total as soon as the heavy one has gone.
func TestNobodyIsAdmittedBecauseResetOrCloseFailedTheCallerAhead(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		for range 50 {
			b := build(t, 3, bulkhead.WithTotal(3), bulkhead.WithMaxBypass(0))
			hold(t, b, "a", 1)
			for _, want := range []error{permitgate.ErrReset, permitgate.ErrClosed} {
				waiters := []*caller{start(b, "b", 3), start(b, "b", 1), start(b, "c", 1)}
				if want == permitgate.ErrClosed {
					b.Close()
				} else {
					wantErr(t, b.Reset(), nil)
				}
				for _, waiter := range waiters {
					waiter.returns(t, want)
				}
			}
		}
	})
}

func TestCloseIsForGood(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b := build(t, 1)
		holder := hold(t, b, "a", 1)
		waiter := start(b, "a", 1)
		b.Close()
		b.Close()
		waiter.returns(t, permitgate.ErrClosed)
		wantErr(t, b.Reset(), permitgate.ErrClosed)
		holder.Release()
		for _, key := range []string{"a", "b"} {
			wantRefused(t, b, key, 1, permitgate.ErrClosed)
			if part, _ := b.Partition(key); !part.Closed || !b.Snapshot().Closed {
				t.Errorf("partition %s is %+v in %+v, want both closed", key, part, b.Snapshot())
			}
		}
		wantIdle(t, b)
	})
}

func TestCloseReachesACallThatIsFindingItsPartition(t *testing.T) {
	var b *bulkhead.Bulkhead
	b, err := bulkhead.New(1, 1, bulkhead.WithPartitioner(func(string) int { b.Close(); return 0 }))
	wantErr(t, err, nil)
	wantRefused(t, b, "a", 1, permitgate.ErrClosed)
}

func TestDrainWaitsForAnInstantWhenAllKeysAreIdle(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b := build(t, 1)
		held := hold(t, b, "d", 1)
		drains := []*caller{startDrain(b), startDrain(b)}
		for _, key := range []string{"a", "c", "b", "d", "a"} { // every partition is idle at some time
			next := hold(t, b, key, 1)
			held.Release()
			held = next
			drains[0].waits(t)
		}
		held.Release()
		hold(t, b, "b", 1) // too late to hide that instant
		for _, drain := range drains {
			drain.returns(t, nil)
		}
		defer startDrain(b).waits(t).cancel()
	})
}

func TestDrainOutlastsResetAndCloseButNotItsContext(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithQueueCapacity(0))
		holder := hold(t, b, "a", 1)
		wantErr(t, b.Drain(ended()), context.Canceled)
		patient, impatient := startDrain(b), startDrain(b)
		wantErr(t, b.Reset(), nil)
		b.Close()
		impatient.waits(t).cancel()
		impatient.returns(t, context.Canceled)
		patient.waits(t)
		holder.Release()
		patient.returns(t, nil)
	})
}

func TestDrainCountsACallerBetweenTheStages(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithTotal(1))
		holder, slow := hold(t, b, "a", 1), newTrap()
		waiter := launch(slow, acquiring(b, "a", 1))
		slow.inErr.Store(true)
		holder.Release()
		drain := startDrain(b).waits(t)
		close(slow.resume)
		waiter.returns(t, nil).permit.Release()
		drain.returns(t, nil)
	})
}
