package bulkhead_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func TestAFloodedKeyLeavesTheOthersAlone(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b := build(t, 2)
		hold(t, b, "a", 2)
		for range 100 { // the default queue capacity
			defer start(b, "a", 1).waits(t).cancel()
		}
		start(b, "a", 1).returns(t, permitgate.ErrQueueFull)
		wantRefused(t, b, "a", 1, permitgate.ErrUnavailable)

		start(b, "b", 2).returns(t, nil)
		defer start(b, "b", 1).waits(t).cancel()
		wantLoad(t, b, 4, 101)
	})
}

func TestChecksComeInAGatesOrder(t *testing.T) {
	b := keyed(t, 2, bulkhead.WithMaxKeys(1))
	hold(t, b, "a", 1)
	wantErr(t, b.DoN(t.Context(), "b", 2, nothing), bulkhead.ErrTooManyKeys)
	wantErr(t, b.DoN(t.Context(), "b", 3, nothing), permitgate.ErrTooHeavy)
	b.Close()
	wantErr(t, b.DoN(t.Context(), "b", 3, nothing), permitgate.ErrClosed)
	wantErr(t, b.DoN(ended(), "b", 3, nothing), context.Canceled)
	wantErr(t, b.DoN(ended(), "b", 0, nothing), permitgate.ErrInvalidWeight)
	wantRefused(t, b, "b", -1, permitgate.ErrInvalidWeight)
}

func TestAnEndedContextIsRefusedEveryTime(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b := build(t, 1)
		for range 1000 {
			if permit, err := b.Acquire(ended(), "a"); permit != nil || err != context.Canceled {
				t.Fatalf("got %v, %v; want the context's own error", permit, err)
			}
		}
		wantIdle(t, b)
	})
}

func TestDoReleasesHoweverItsFunctionEnds(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b, failure := build(t, 3), errors.New("failed")
		wantErr(t, b.DoN(t.Context(), "a", 3, func(context.Context) error {
			wantLoad(t, b, 3, 0)
			return failure
		}), failure)
		wantPanic(t, func() { _ = b.Do(t.Context(), "a", func(context.Context) error { panic(failure) }) })
		var exits sync.WaitGroup
		exits.Go(func() { _ = b.Do(t.Context(), "a", func(context.Context) error { runtime.Goexit(); return nil }) })
		exits.Wait()
		wantIdle(t, b)
	})
}

func TestAPermitReleasesOnce(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b := build(t, 2)
		first := hold(t, b, "a", 1)
		hold(t, b, "a", 1)
		refused, err := b.TryAcquire("a")
		wantErr(t, err, permitgate.ErrUnavailable)
		refused.Release()
		new(bulkhead.Permit).Release()

		var releasers sync.WaitGroup
		for range 8 {
			releasers.Go(func() {
				first.Release()
				if active := b.Snapshot().Active; active != 1 {
					t.Errorf("%d active after a Release returned, want 1", active)
				}
			})
		}
		releasers.Wait()
		wantRefused(t, b, "a", 2, permitgate.ErrUnavailable)
	})
}

func TestACancelledWaiterTakesNothingAndWakesNobody(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b := build(t, 1)
		holder := hold(t, b, "a", 1)
		first, second := start(b, "a", 1), start(b, "a", 1)
		first.cancel()
		if first.returns(t, context.Canceled); first.err != context.Canceled {
			t.Errorf("the context's error is wrapped: %v", first.err)
		}
		second.waits(t)
		wantLoad(t, b, 1, 1)

		holder.Release()
		wantRefused(t, b, "a", 1, permitgate.ErrUnavailable) // the waiter goes next
		second.returns(t, nil).permit.Release()
		wantIdle(t, b)
	})
}

func TestACancellationThatRacesAGrantLeaksNothing(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithTotal(1))
		for _, key := range slices.Repeat([]string{"a", "b"}, 100) { // the partition's queue, and the total's
			holder := hold(t, b, "a", 1)
			racer, next := start(b, key, 1), start(b, key, 1)
			go racer.cancel()
			holder.Release()
			if time.Sleep(time.Second); racer.done.Load() && racer.err == nil {
				racer.permit.Release()
			} else if racer.returns(t, context.Canceled).permit != (*bulkhead.Permit)(nil) {
				t.Fatal("got a permit as well as an error")
			}
			next.returns(t, nil).permit.Release()
			wantIdle(t, b)
		}
	})
}

func TestAHolderThatAcquiresAgainKeepsItsPermit(t *testing.T) {
	inBubbles(t, allKinds, func(t *testing.T, build maker) {
		b := build(t, 1, bulkhead.WithMaxWait(time.Hour))
		wantErr(t, b.Do(t.Context(), "a", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			defer wantLoad(t, b, 1, 0)
			return b.Do(ctx, "a", nothing)
		}), context.DeadlineExceeded)
		wantIdle(t, b)
	})
}

func TestLightCallersPassAHeavyWaiterUpToTheBound(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		for _, keys := range [][3]string{{"a", "a", "a"}, {"a", "b", "c"}} { // in a partition, and in the total
			b := build(t, 2, bulkhead.WithTotal(2), bulkhead.WithMaxBypass(1), bulkhead.WithQueueCapacity(1))
			holder := hold(t, b, keys[0], 1)
			heavy := start(b, keys[1], 2).waits(t)
			start(b, keys[2], 1).returns(t, nil).permit.Release()
			wantRefused(t, b, keys[2], 1, permitgate.ErrUnavailable)
			holder.Release()
			heavy.returns(t, nil)
		}
	})
}

func TestSnapshotsShowEachPartitionAndTheSum(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 2, bulkhead.WithTotal(3), bulkhead.WithQueueCapacity(5))
		hold(t, b, "b", 2)
		defer start(b, "b", 1).cancel() // waits for its partition
		defer start(b, "a", 2).cancel() // waits for the total

		idle := permitgate.Snapshot{Capacity: 2, Available: 2, QueueCapacity: 5}
		stateA := permitgate.Snapshot{Capacity: 2, Active: 2, QueueCapacity: 5}
		stateB := permitgate.Snapshot{Capacity: 2, Active: 2, Pending: 1, QueueCapacity: 5}
		for key, want := range map[string]permitgate.Snapshot{"a": stateA, "b": stateB, "c": idle} {
			if got, err := b.Partition(key); err != nil || got.Snapshot != want || !slices.Contains(b.Partitions(), got) && want != idle {
				t.Errorf("partition %s is %+v, %v; want %+v", key, got, err, want)
			}
		}

		all := b.Partitions()
		inUse := []bulkhead.PartitionSnapshot{{Key: "a", Snapshot: stateA}, {Key: "b", Snapshot: stateB}}
		fixed := []bulkhead.PartitionSnapshot{
			{Index: 0, Snapshot: stateA}, {Index: 1, Snapshot: stateB}, {Index: 2, Snapshot: idle}, {Index: 3, Snapshot: idle},
		}
		if !slices.Equal(all, inUse) && !slices.Equal(all, fixed) {
			t.Errorf("the partitions are %+v", all)
		}
		if got, want := b.Snapshot(), (bulkhead.Snapshot{Capacity: 3, Active: 2, Pending: 2, Partitions: len(all)}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestTheSummedCapacityIsTheMostThatCanBeHeld(t *testing.T) {
	for want, b := range map[int64]*bulkhead.Bulkhead{
		12:      lettered(t, 3),
		8:       lettered(t, 2, bulkhead.WithTotal(50)),
		15:      keyed(t, 3, bulkhead.WithMaxKeys(5)),
		300_000: keyed(t, 3),
	} {
		if got := b.Snapshot().Capacity; got != want {
			t.Errorf("the capacity is %d, want %d", got, want)
		}
	}
}
