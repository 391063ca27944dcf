package bulkhead_test

import (
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func TestAKeysLimitHoldsWhileOtherKeysChurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := keyed(t, 1)
		churn := func() { // in bursts, so that the maps grow and are rebuilt
			var permits []*bulkhead.Permit
			for i := range 2000 {
				permits = append(permits, hold(t, b, strconv.Itoa(i), 1))
			}
			for _, permit := range permits {
				permit.Release()
			}
			wantRefused(t, b, "a", 1, permitgate.ErrUnavailable)
		}
		holder := hold(t, b, "a", 1)
		churn()
		waiter := start(b, "a", 1)
		churn()
		holder.Release()
		churn()
		waiter.returns(t, nil).permit.Release()
		wantIdle(t, b)
	})
}

func TestAStalePermitCannotReleaseItsKeysNextPartition(t *testing.T) {
	b := keyed(t, 1)
	stale := hold(t, b, "", 1) // the empty key is a key like any other
	stale.Release()
	hold(t, b, "", 1)
	stale.Release()
	wantRefused(t, b, "", 1, permitgate.ErrUnavailable)
}

func TestTheLimitOnKeysRefusesOnlyNewKeys(t *testing.T) {
	b := keyed(t, 2, bulkhead.WithMaxKeys(2))
	hold(t, b, "a", 1)
	second := hold(t, b, "b", 1)
	_, err := b.Acquire(t.Context(), "secret")
	wantErr(t, err, bulkhead.ErrTooManyKeys)
	wantErr(t, err, permitgate.ErrOverloaded)
	if text := err.Error(); !strings.HasSuffix(text, "too many keys in use: the limit is 2") || strings.Contains(text, "secret") {
		t.Errorf("got %q, want the limit but not the key", text)
	}
	hold(t, b, "a", 1)
	second.Release()
	hold(t, b, "c", 1)
}

func TestTheLimitOnKeysIsExactUnderARace(t *testing.T) {
	for range 20 {
		b := keyed(t, 1, bulkhead.WithMaxKeys(10))
		var admitted atomic.Int64
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() {
				if _, err := b.TryAcquire(strconv.Itoa(i)); err == nil {
					admitted.Add(1)
				}
			})
		}
		callers.Wait()
		if admitted.Load() != 10 || b.Snapshot().Partitions != 10 {
			t.Fatalf("%d admitted and %+v, want exactly 10 keys", admitted.Load(), b.Snapshot())
		}
	}
}
