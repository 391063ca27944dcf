package bulkhead_test

import (
	"strconv"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

// A limit this large starts with slots set aside in each shard, which a small one does not.
const largeMaxKeys = 130

// Keys that all share a shard leave the most slots set aside and unused, but a test cannot
// choose them. With this many bulkheads some shard is sure to be empty in one.
func TestALargeMaxKeysIsExactUnderConcurrentCallers(t *testing.T) {
	for range 50 {
		b := keyed(t, 1, bulkhead.WithMaxKeys(largeMaxKeys))
		for round := range 2 { // the second finds what the first has left in the count
			permits := make([]*bulkhead.Permit, largeMaxKeys)
			var callers sync.WaitGroup
			for i := range permits {
				callers.Go(func() {
					var err error
					if permits[i], err = b.TryAcquire(strconv.Itoa(round*largeMaxKeys + i)); err != nil {
						t.Errorf("key %d of %d: %v", i+1, largeMaxKeys, err)
					}
				})
			}
			callers.Wait()
			for i := range 10 {
				extra := "extra " + strconv.Itoa(i)
				wantErr(t, b.Screen(permitgate.Request{Key: extra}), bulkhead.ErrTooManyKeys)
				wantErr(t, b.Do(t.Context(), extra, nothing), bulkhead.ErrTooManyKeys)
			}
			for _, permit := range permits {
				permit.Release()
			}
		}
	}
}

func TestKeysThatTakeTurnsAllocateNothing(t *testing.T) {
	b, keys := keyed(t, 1), make([]string, 1000)
	for i := range keys {
		keys[i] = "tenant-" + strconv.Itoa(i)
	}
	if allocations := testing.AllocsPerRun(10, func() {
		for _, key := range keys {
			wantErr(t, b.Do(t.Context(), key, nothing), nil)
		}
	}); allocations != 0 {
		t.Errorf("%v allocations for %d keys", allocations, len(keys))
	}
}

func TestAFullQueueComesBeforeTooManyKeysAtAnInheritedPriorityToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := keyed(t, 1, bulkhead.WithTotal(1), bulkhead.WithTotalQueueCapacity(1), bulkhead.WithMaxKeys(2))
		defer b.Close()
		hold(t, b, "holder", 1)
		low := permitgate.Begin(t.Context(), permitgate.PriorityLow)
		go func() { _ = b.Do(low, "waiter", nothing) }()
		synctest.Wait()

		wantErr(t, b.Do(t.Context(), "newcomer", nothing), bulkhead.ErrTooManyKeys) // it would take the waiter's place
		wantErr(t, b.Do(low, "newcomer", nothing), permitgate.ErrQueueFull)
	})
}
