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

// With so few callers a key, partitions are freed and made all the time.
func TestLimitsHoldUnderRacingCallsResetsAndAClose(t *testing.T) {
	const capacity, total = 2, 3
	for range 10 {
		for _, build := range allKinds {
			b := build(t, capacity, bulkhead.WithMaxWait(time.Millisecond))
			race(t, b, capacity, b.Snapshot().Capacity)
		}
		race(t, keyed(t, capacity, bulkhead.WithTotal(total), bulkhead.WithMaxKeys(3)), capacity, total)
	}
}

func race(t *testing.T, b *bulkhead.Bulkhead, capacity, total int64) {
	var held [4]atomic.Int64
	var sum, calls atomic.Int64
	var drained atomic.Bool
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for {
				switch n := calls.Add(1); {
				case n == 1000:
					b.Close()
					drained.Store(b.Drain(t.Context()) == nil)
				case n%50 == 0:
					_ = b.Reset() // fails after the Close
				}
				key, weight := rand.N(len(held)), 1+rand.N(capacity)
				err := b.DoN(t.Context(), letters[key], weight, func(context.Context) error {
					defer held[key].Add(-weight)
					defer sum.Add(-weight)
					own, all := held[key].Add(weight), sum.Add(weight)
					if runtime.Gosched(); own > capacity || all > total || drained.Load() {
						t.Errorf("%d held by a key and %d in all; drained is %v", own, all, drained.Load())
					}
					return nil
				})
				if errors.Is(err, permitgate.ErrClosed) {
					return
				}
				if err != nil && !errors.Is(err, permitgate.ErrOverloaded) && !errors.Is(err, permitgate.ErrReset) {
					t.Errorf("unexpected error: %v", err)
				}
			}
		})
	}
	callers.Wait()
	wantIdle(t, b)
}

func TestDrainIsNotFooledByWorkThatHopsBetweenKeys(t *testing.T) {
	for _, build := range allKinds {
		b := build(t, 1)
		held := hold(t, b, "a", 1)
		var stop atomic.Bool
		var drains sync.WaitGroup
		drains.Go(func() {
			for dead := ended(); !stop.Load(); {
				if b.Drain(dead) == nil {
					t.Error("Drain returned while a permit was held")
					return
				}
			}
		})
		for i := 1; i <= 5000; i++ {
			next := hold(t, b, letters[i*3%4], 1)
			held.Release()
			held = next
		}
		stop.Store(true)
		drains.Wait()
	}
}
