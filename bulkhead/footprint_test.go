package bulkhead_test

import (
	"context"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/internal/testsupport/heaptest"
)

// waitingKeys has that many callers wait, one a key, and returns the bytes that
// each key costs while they do, and the bytes that are left afterwards.
func waitingKeys(t *testing.T, keys int, forTotal bool, opts ...bulkhead.Option) (each, left float64) {
	var callers sync.WaitGroup
	heaptest.ReserveGoroutines(keys)
	b := keyed(t, 1, append(opts, bulkhead.WithMaxWait(time.Hour))...)
	before := heaptest.Live()
	permits := []*bulkhead.Permit{hold(t, b, "first", 1)}
	for i := range keys {
		key := strconv.Itoa(i)
		if !forTotal {
			permits = append(permits, hold(t, b, key, 1))
		}
		callers.Go(func() { _ = b.Do(t.Context(), key, nothing) })
	}
	synctest.Wait()
	wantLoad(t, b, int64(len(permits)), keys)
	each = (heaptest.Live() - before) / float64(keys)
	for _, permit := range permits {
		permit.Release()
	}
	callers.Wait()
	synctest.Wait()
	left = heaptest.Live() - before
	runtime.KeepAlive(b)
	return each, left
}

func TestAWaitingKeyCostsUnder2KBAndLeavesNothing(t *testing.T) {
	total := bulkhead.WithTotal(1)
	for name, opts := range map[string][]bulkhead.Option{
		"at its own limit": nil, "at the total": {total}, "at a fair total": {total, bulkhead.WithFairShare(nil), bulkhead.WithShedding()},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				each, left := waitingKeys(t, 6000, opts != nil, opts...)
				t.Logf("%.0f bytes a key, and %.0f left in all", each, left)
				if each > 2000 || left > 64<<10 { // the inbox, and a spare partition and a small map in each shard
					t.Error("want at most 2,000 bytes a key, and 64 KB left")
				}
			})
		})
	}
}

func TestTheLimiterAllocatesNothingForACallThatDoesNotWait(t *testing.T) {
	ctx, one := t.Context(), func(string) int64 { return 1 }
	for _, b := range []*bulkhead.Bulkhead{
		lettered(t, 1, bulkhead.WithQueueCapacity(0)),
		keyed(t, 5, bulkhead.WithQueueCapacity(0), bulkhead.WithTotal(9), bulkhead.WithCapacityOf(one), bulkhead.WithFairShare(one)),
	} {
		r := permitgate.Request{Key: "a"}
		askAgain := func(ctx context.Context) error { return permitgate.Run(ctx, b, r, nothing) }
		if n := testing.AllocsPerRun(100, func() { wantErr(t, permitgate.Run(ctx, b, r, askAgain), permitgate.ErrKeyLimit) }); n != 0 {
			t.Errorf("%v allocations, want none", n)
		}
	}
}

func TestAKeyWhoseOneWaiterKeepsChangingStaysUnder2KB(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys, turns = 500, 40
		b := keyed(t, 1)
		defer b.Close()
		finish := make(chan struct{})
		work := func(context.Context) error { <-finish; return nil }
		for i := range 2 * keys {
			go func() {
				<-finish // their goroutines are not the bulkhead's
				var err error
				for key := strconv.Itoa(i / 2); err == nil; {
					err = b.Do(t.Context(), key, work)
				}
			}()
		}
		synctest.Wait()
		before := heaptest.Live()
		for range (2 + turns) * keys {
			finish <- struct{}{}
			synctest.Wait()
		}
		wantLoad(t, b, keys, keys)
		each := (heaptest.Live() - before) / keys
		if t.Logf("%.0f bytes a key", each); each > 2000 {
			t.Error("want at most 2,000")
		}
		close(finish)
	})
}
