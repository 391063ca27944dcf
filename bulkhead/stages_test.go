package bulkhead_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func TestOneKeysBacklogNeverSitsInTheSharedQueue(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithTotal(1))
		holder := hold(t, b, "a", 1)
		for range 50 {
			defer start(b, "a", 1).waits(t).cancel()
		}
		quiet := start(b, "b", 1).waits(t)
		holder.Release()
		quiet.returns(t, nil)
		wantLoad(t, b, 1, 50)
	})
}

func TestACallThatFailsAtTheTotalGivesBackItsPartition(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithTotal(1))
		holder := hold(t, b, "a", 1)
		wantRefused(t, b, "b", 1, permitgate.ErrUnavailable)
		atTotal, behind := start(b, "b", 1), start(b, "b", 1)
		atTotal.cancel()
		atTotal.returns(t, context.Canceled)
		holder.Release()
		behind.returns(t, nil).permit.Release()
		wantIdle(t, b)
	})
}

func TestACallThatTheTotalMustRefuseGetsNoOtherRefused(t *testing.T) {
	t.Run("for its partition", func(t *testing.T) { raceWithDoomedCalls(t, map[int64]string{1: "key", 5: "key"}) })
	t.Run("for the last key", func(t *testing.T) { raceWithDoomedCalls(t, map[int64]string{1: "light", 5: "heavy"}) })
}

func raceWithDoomedCalls(t *testing.T, keyByWeight map[int64]string) {
	b := keyed(t, 5, bulkhead.WithTotal(5), bulkhead.WithQueueCapacity(0), bulkhead.WithMaxKeys(2))
	defer hold(t, b, "other", 1).Release()
	var callers sync.WaitGroup
	for weight, want := range map[int64]error{1: nil, 5: permitgate.ErrOverloaded} {
		callers.Go(func() {
			for range 20_000 {
				permit, tried := b.TryAcquireN(keyByWeight[weight], weight)
				permit.Release()
				if acquired := b.DoN(t.Context(), keyByWeight[weight], weight, nothing); !errors.Is(tried, want) || !errors.Is(acquired, want) {
					t.Errorf("weight %d: got %v and %v, want %v", weight, tried, acquired, want)
					return
				}
			}
		})
	}
	callers.Wait()
}

func TestAWeightAboveTheTotalFailsWithoutQueueing(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 4, bulkhead.WithTotal(3))
		hold(t, b, "a", 3)
		start(b, "a", 4).returns(t, permitgate.ErrTooHeavy)
		wantRefused(t, b, "a", 4, permitgate.ErrTooHeavy)
	})
}

func TestWithoutAQueueNobodyWaitsForTheTotalEither(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithTotal(1), bulkhead.WithQueueCapacity(0))
		holder := hold(t, b, "a", 1)
		start(b, "a", 1).returns(t, permitgate.ErrQueueFull)
		start(b, "b", 1).returns(t, permitgate.ErrQueueFull)
		holder.Release()
		wantIdle(t, b)
	})
}

func TestMaxWaitEndsAWaitForThePartition(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithMaxWait(time.Second))
		holder := hold(t, b, "a", 1)
		waiter := start(b, "a", 1)
		time.Sleep(time.Second - 1)
		waiter.waits(t)
		time.Sleep(time.Nanosecond)
		waiter.returns(t, permitgate.ErrWaitTimeout)
		holder.Release()
		wantIdle(t, b)
	})
}

// behindBothStages returns a full bulkhead in which a call for "a" has to wait
// for the first permit, and after that for the total.
func behindBothStages(t *testing.T, build maker, opts ...bulkhead.Option) (b *bulkhead.Bulkhead, first *bulkhead.Permit) {
	b = build(t, 1, append(opts, bulkhead.WithTotal(1))...)
	first = hold(t, b, "a", 1)
	start(b, "b", 1).waits(t) // takes the total from the first
	return b, first
}

func TestOneMaxWaitCoversBothStages(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b, first := behindBothStages(t, build, bulkhead.WithMaxWait(10*time.Second))
		waiter := start(b, "a", 1)
		time.Sleep(7 * time.Second)
		first.Release()
		time.Sleep(3*time.Second - 1)
		waiter.waits(t)
		time.Sleep(time.Nanosecond)
		if waiter.returns(t, permitgate.ErrWaitTimeout); errors.Is(waiter.err, context.DeadlineExceeded) {
			t.Errorf("the timeout passes for the context's: %v", waiter.err)
		}
		wantLoad(t, b, 1, 0)
	})
}

func TestAGrantBeatsTheMaxWait(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		for _, key := range []string{"a", "b"} { // the partition's grant, and the total's
			b := build(t, 1, bulkhead.WithTotal(1), bulkhead.WithMaxWait(time.Second))
			holder, slow := hold(t, b, "a", 1), newTrap()
			waiter := launch(slow, acquiring(b, key, 1))
			slow.inErr.Store(true)
			holder.Release()
			time.Sleep(time.Minute)
			waiter.waits(t)
			close(slow.resume)
			waiter.returns(t, nil)
		}
	})
}

func TestAfterAWaitTheWorkRunsUnderTheCallersOwnContext(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithMaxWait(time.Second))
		time.AfterFunc(time.Millisecond, hold(t, b, "a", 1).Release)
		wantErr(t, b.Do(t.Context(), "a", func(ctx context.Context) error {
			if ctx != t.Context() {
				t.Error("the function did not get the caller's own context")
			}
			return nil
		}), nil)
	})
}

func TestResetAndCloseReachACallerBetweenTheStages(t *testing.T) {
	for want, interrupt := range map[error]func(*bulkhead.Bulkhead){
		errFailover:          func(b *bulkhead.Bulkhead) { wantErr(t, b.Reset(bulkhead.WithReason(errFailover)), nil) },
		permitgate.ErrClosed: (*bulkhead.Bulkhead).Close,
	} {
		inBubbles(t, bothTables, func(t *testing.T, build maker) {
			b, first := behindBothStages(t, build)
			granted, admitted := newTrap(), newTrap()
			afterWaiting := launch(granted, acquiring(b, "a", 1))
			granted.inErr.Store(true)
			first.Release()
			admitted.inDone.Store(true)
			withoutWaiting := launch(admitted, acquiring(b, "c", 1))
			wantLoad(t, b, 1, 2) // both have their partitions, and wait for the total, though neither is asleep

			interrupt(b)
			close(granted.resume)
			close(admitted.resume)
			afterWaiting.returns(t, want)
			withoutWaiting.returns(t, want)
			wantLoad(t, b, 1, 0)
		})
	}
}
