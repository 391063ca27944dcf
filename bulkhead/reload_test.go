package bulkhead_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func TestLimitsHoldWhileEverythingChangesUnderLoad(t *testing.T) {
	const mostForAKey, mostInAll = 3, 5
	answer := func(string) int64 { runtime.Gosched(); return rand.Int64N(mostForAKey + 1) }
	b := keyed(t, mostForAKey, bulkhead.WithCapacityOf(answer), bulkhead.WithQueueCapacity(2), bulkhead.WithMaxKeys(3),
		bulkhead.WithTotal(mostInAll), bulkhead.WithFairShare(answer), bulkhead.WithTotalQueueCapacity(4),
		bulkhead.WithShedding(), bulkhead.WithMaxBypass(2), bulkhead.WithTotalMaxWait(time.Millisecond))
	changes := []func() error{
		b.Refresh,
		func() error { return b.Resize(rand.Int64N(mostForAKey + 1)) },
		func() error { return b.ResizeTotal(rand.Int64N(mostInAll + 1)) },
		func() error { b.Snapshot(); _ = b.Drain(ended()); return nil },
	}
	var held [4]atomic.Int64
	var sum, admitted atomic.Int64
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for admitted.Load() < 2000 && !t.Failed() {
				key := rand.N(len(held))
				r := permitgate.Request{Key: letters[key], Weight: 1 + rand.Int64N(2), Priority: rand.N[permitgate.Priority](3)}
				ctx, cancel := context.WithTimeout(t.Context(), rand.N(2*time.Millisecond))
				err := permitgate.Run(ctx, b, r, func(context.Context) error {
					defer held[key].Add(-r.Weight)
					defer sum.Add(-r.Weight)
					if own, all := held[key].Add(r.Weight), sum.Add(r.Weight); own > mostForAKey || all > mostInAll {
						t.Errorf("%d held by a key, and %d in all", own, all)
					}
					admitted.Add(1)
					runtime.Gosched()
					return nil
				})
				cancel()
				if errors.Is(err, permitgate.ErrOverloaded) || errors.Is(err, permitgate.ErrTooHeavy) || errors.Is(err, context.DeadlineExceeded) {
					err = nil
				}
				if err == nil && rand.N(20) == 0 {
					err = changes[rand.N(len(changes))]()
				}
				if err != nil {
					t.Errorf("unexpected error: %v", err)
				}
			}
		})
	}
	callers.Wait()
	wantIdle(t, b)
}
