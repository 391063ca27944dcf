package limitertest_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/internal/testsupport/limitertest"
)

func TestByDefaultLightCallersPassAndNobodyStarves(t *testing.T) {
	const units = 10
	keyed := func(perKey int64, opts ...bulkhead.Option) func(*testing.T, func(permitgate.Limiter)) {
		return limitertest.InBubbles(func() (*bulkhead.Bulkhead, error) { return bulkhead.NewKeyed(perKey, opts...) })
	}
	for name, run := range map[string]func(*testing.T, func(permitgate.Limiter)){
		"gate":             limitertest.InBubbles(func() (*permitgate.Gate, error) { return permitgate.New(units) }),
		"shedding gate":    limitertest.InBubbles(func() (*permitgate.Gate, error) { return permitgate.New(units, permitgate.WithShedding()) }),
		"gate with turns":  limitertest.InBubbles(func() (*permitgate.Gate, error) { return permitgate.New(units, permitgate.WithFairShare(nil)) }),
		"bulkhead's key":   keyed(units),
		"bulkhead's total": keyed(10*units, bulkhead.WithTotal(units)),
		"fair shares":      keyed(10*units, bulkhead.WithTotal(units), bulkhead.WithFairShare(nil)),
	} {
		t.Run(name, func(t *testing.T) { limitertest.Passing(t, units, []time.Duration{time.Millisecond, time.Minute}, run) })
	}
}

func TestAFullTenantDoesNotLowerASelfTuningLimitAroundIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outer, _ := adaptive.New(adaptive.WithInitialLimit(16))
		tenants, _ := bulkhead.NewKeyed(1, bulkhead.WithQueueCapacity(0))
		permit, _ := tenants.TryAcquire("full")
		defer permit.Release()
		for range 5000 {
			err := outer.Do(t.Context(), func(ctx context.Context) error {
				time.Sleep(time.Millisecond)
				return tenants.Do(ctx, "full", func(context.Context) error { return nil })
			})
			if !errors.Is(err, permitgate.ErrKeyLimit) {
				t.Fatalf("got %v, want the key's own limit", err)
			}
		}
		if limit := outer.Levels().Capacity; limit < 16 {
			t.Errorf("the limit fell to %d", limit)
		}
	})
}
