package backpressure

import (
	"context"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

func TestByDefaultARefillComesAfter200msAndAddsATenthOfCapacityAndOfPending(t *testing.T) {
	for _, test := range []struct {
		capacity int64
		pending  int
		want     int64
	}{{100, 20, 10 + 2}, {100, 21, 10 + 3}, {101, 30, 11 + 3}, {9, 10, 1 + 1}} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(t, WithCapacity(test.capacity))
			hold(t, g, test.capacity)
			for range test.pending {
				produce(t.Context(), g, 1)
			}
			pass(interval - time.Nanosecond)
			wantCounts(t, g, counts{active: test.capacity, pending: test.pending})
			pass(time.Nanosecond)
			wantCounts(t, g, counts{active: test.capacity + test.want, lent: test.want, pending: test.pending - int(test.want)})
		})
	}
}

func TestARefillReturnsWithheldUnitsBeforeItLends(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithCapacity(10), WithInitialTokens(4), WithRefillAmount(3))
		hold(t, g, 4)
		heavy := produce(t.Context(), g, 9)
		pass(interval)
		wantCounts(t, g, counts{active: 6, withheld: 2, available: 4, pending: 1})
		pass(interval)
		wantCounts(t, g, counts{active: 4, available: 8, lent: 2, pending: 1})
		pass(interval)
		heavy.want(t, nil)
		wantCounts(t, g, counts{active: 13, lent: 3})
	})
}

func TestRefillsAddUpForAHeavyWaiterThoughLightCallersKeepComing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithCapacity(10))
		hold(t, g, 10)
		heavy := produce(t.Context(), g, 10)
		for range 5 {
			heavy.want(t, errWaiting)
			produce(t.Context(), g, 1).want(t, errWaiting)
			_, err := g.TryAcquire()
			wantError(t, err, permitgate.ErrUnavailable)
			pass(interval)
		}
		heavy.want(t, nil)
	})
}

func TestStuckConsumersCannotTakeTheGateAboveItsCeiling(t *testing.T) {
	for ceiling, opts := range map[int64][]Option{8: nil, 4: {WithCeiling(4)}, 11: {WithCeiling(11)}} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(t, append(opts, WithCapacity(4))...)
			for range 20 {
				produce(t.Context(), g, 1)
			}
			pass(100 * interval)
			wantCounts(t, g, counts{active: ceiling, lent: ceiling - 4, pending: 20 - int(ceiling)})
		})
	}
}

func TestNothingIsRefilledWhileNobodyWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithInitialTokens(0))
		_, err := g.TryAcquire()
		wantError(t, err, permitgate.ErrUnavailable)

		produce(t.Context(), g, 1).cancel()
		synctest.Wait()
		pass(time.Hour)
		wantCounts(t, g, counts{active: 100, withheld: 100})
	})
}

func TestRefillsStopAtTheCeilingAfterAnEmptyStart(t *testing.T) {
	for _, ceiling := range []int64{2, 4} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(t, WithCapacity(2), WithCeiling(ceiling), WithInitialTokens(0))
			for range ceiling + 1 {
				produce(t.Context(), g, 1)
			}
			pass(2 * interval)
			wantCounts(t, g, counts{active: ceiling, lent: ceiling - 2, pending: 1})
		})
	}
}

func TestRefillsResumeInStepAfterATimeAtTheCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithCapacity(1))
		hold(t, g, 1)
		borrower, blocked := produce(t.Context(), g, 1), produce(t.Context(), g, 1)
		pass(10*interval + interval/4)
		blocked.cancel()
		blocked.want(t, context.Canceled)
		borrower.permit.Release()

		next := produce(t.Context(), g, 1)
		pass(interval*3/4 - 1)
		next.want(t, errWaiting)
		pass(1)
		next.want(t, nil)
	})
}

func TestSeparateWaitsAddUpToAnIntervalAndIdleTimeDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithInitialTokens(0))
		gone := produce(t.Context(), g, 1)
		pass(interval / 2)
		gone.cancel()
		gone.want(t, context.Canceled)
		pass(10 * interval)
		runtime.GC() // an idle gate sheds its queue, and must not lose the time with it
		runtime.GC()

		first := produce(t.Context(), g, 1)
		pass(interval / 4)
		second := produce(t.Context(), g, 1)
		first.cancel()
		pass(interval/4 - 1)
		second.want(t, errWaiting)
		pass(1)
		second.want(t, nil)
	})
}

func TestAProducerThatIsAlwaysServedWithinAnIntervalStillRampsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, WithInitialTokens(1))
		for range 1000 {
			permit, err := g.Acquire(t.Context())
			wantError(t, err, nil)
			time.AfterFunc(interval*3/4+1, permit.Release) // never in the same instant as a refill
		}
		wantError(t, g.Drain(t.Context()), nil)
		wantCounts(t, g, counts{available: 100})
	})
}

func TestTheLargestNumbersDoNotWrapAround(t *testing.T) {
	const most = math.MaxInt64
	for _, capacity := range []int64{most/2 + 1, most - 1, most} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(t, WithCapacity(capacity), WithInitialTokens(0), WithRefillAmount(most),
				WithQueueCapacity(permitgate.Unbounded))
			first, second := produce(t.Context(), g, capacity), produce(t.Context(), g, capacity)
			pass(3 * interval)
			first.want(t, nil)
			wantCounts(t, g, counts{active: capacity, available: most - capacity, lent: most - capacity, pending: 1})

			first.permit.Release()
			second.want(t, nil)
			wantCounts(t, g, counts{active: capacity})
		})
	}
}

func TestTheLongestIntervalBringsNoEarlyRefill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := produce(t.Context(), newGate(t, WithInitialTokens(0), WithRefillInterval(math.MaxInt64)), 1)
		pass(24 * time.Hour)
		p.want(t, errWaiting)
	})
}
