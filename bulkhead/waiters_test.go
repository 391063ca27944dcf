package bulkhead_test

import (
	"context"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func TestWaitersAreBoundedOverAllKeysAndNoisyKeysLeavePlacesForQuietOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := keyed(t, 1, bulkhead.WithTotal(2))
		defer b.Close()
		hold(t, b, "a", 1)
		hold(t, b, "b", 1)
		crowd := func(prefix string, keys, callers int) {
			for i := range keys * callers {
				go func() { _ = b.Do(context.Background(), prefix+strconv.Itoa(i%keys), nothing) }()
				if i == keys-1 {
					synctest.Wait() // so that every key has a waiter before the places run short
				}
			}
			synctest.Wait()
		}
		crowd("noisy", 90, 100)
		wantLoad(t, b, 2, 8000)
		crowd("quiet", 2100, 1)
		wantLoad(t, b, 2, 10_000)
		enter(b, "late", 0).returns(t, permitgate.ErrQueueFull).blames(t, false)
	})
}

func TestTheBoundOverAllKeysGrowsWithTheQueuesThatWereAskedFor(t *testing.T) {
	for want, opts := range map[int][]bulkhead.Option{
		10_000:               {bulkhead.WithQueueCapacity(5)},
		50_000:               {bulkhead.WithQueueCapacity(500)},
		40_000:               {bulkhead.WithTotal(1), bulkhead.WithTotalQueueCapacity(30_000)},
		permitgate.Unbounded: {bulkhead.WithQueueCapacity(permitgate.Unbounded)},
	} {
		if got := keyed(t, 1, opts...).Levels().QueueCapacity; got != want {
			t.Errorf("%d may wait, want %d", got, want)
		}
	}
}

func TestAKeyThatHoldsNothingGetsTwoUnitsAmongMoreBusyKeysThanThereIsRoomFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const work = 10 * time.Millisecond
		b := keyed(t, 24, bulkhead.WithTotal(24), bulkhead.WithFairShare(nil))
		var busy sync.WaitGroup
		defer busy.Wait()
		defer b.Close()
		for i := range 20 * 3 {
			busy.Go(func() {
				time.Sleep(work * time.Duration(i) / 61)
				for b.Do(t.Context(), strconv.Itoa(i%20), func(context.Context) error { time.Sleep(work); return nil }) == nil {
					continue
				}
			})
		}
		time.Sleep(5 * work)
		ctx, cancel := context.WithTimeout(t.Context(), 20*work)
		defer cancel()
		wantErr(t, b.DoN(ctx, "newcomer", 2, nothing), nil)
	})
}

// The second caller's wait for the total falls due before the first caller's max wait,
// for which the alarm is set and which heads the heap.
func TestAWaitThatComesToBeDueSoonerEndsOnTime(t *testing.T) {
	inBubbles(t, bothTables, func(t *testing.T, build maker) {
		b := build(t, 2, bulkhead.WithTotal(3), bulkhead.WithMaxWait(time.Minute), bulkhead.WithTotalMaxWait(time.Second))
		defer b.Close()
		hold(t, b, "a", 2)
		own := hold(t, b, "b", 1)
		first, second := start(b, "a", 1), start(b, "b", 2)
		time.Sleep(time.Second)
		own.Release()
		time.Sleep(time.Second - 1)
		second.waits(t)
		time.Sleep(time.Nanosecond)
		second.returns(t, permitgate.ErrWaitTimeout)
		first.waits(t)
	})
}
