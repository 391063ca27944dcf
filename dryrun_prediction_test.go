package permitgate_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/telemetry"
)

// A steadyLoad is random arrivals, at so many times what 8 units can serve. Each call takes
// 10 ms on average. Half of the calls have one key.
type steadyLoad struct {
	times    float64
	deadline time.Duration // or 0
}

// play returns how many callers were refused, and how many started late.
func (load steadyLoad) play(l permitgate.Limiter, seed uint64) (refused, delayed int64) {
	const calls, meanHold = 2000, float64(10 * time.Millisecond)
	dice := rand.New(rand.NewPCG(seed, 0))
	var callers sync.WaitGroup
	var notRun, late atomic.Int64
	for range calls {
		time.Sleep(time.Duration(dice.ExpFloat64() * meanHold / 8 / load.times))
		hold, key := time.Duration(dice.ExpFloat64()*meanHold), strconv.Itoa(max(0, dice.IntN(10)-4))
		callers.Go(func() {
			ctx, cancel := context.WithCancel(context.Background())
			defer cancel() // as a server does once its handler returns
			if load.deadline > 0 {
				ctx, cancel = context.WithTimeout(ctx, load.deadline)
				defer cancel()
			}
			arrived := time.Now()
			notRun.Add(1)
			_ = permitgate.Run(ctx, l, permitgate.Request{Key: key}, func(ctx context.Context) error {
				if notRun.Add(-1); time.Since(arrived) > 0 {
					late.Add(1)
				}
				select {
				case <-time.After(hold):
				case <-ctx.Done():
				}
				return ctx.Err()
			})
		})
	}
	callers.Wait()
	time.Sleep(time.Minute) // for the last stand-ins
	return notRun.Load(), late.Load()
}

func TestADryRunPredictsAFixedLimitsRefusalsWithinATenth(t *testing.T) {
	type build func() (permitgate.Limiter, error)
	gate := func(opts ...permitgate.Option) build {
		return func() (permitgate.Limiter, error) { return permitgate.New(8, opts...) }
	}
	for _, c := range []struct {
		name  string
		load  steadyLoad
		build build
	}{
		{"a cap below its capacity", steadyLoad{times: 0.8}, func() (permitgate.Limiter, error) { return permitgate.NewCap(8) }},
		{"a short queue", steadyLoad{times: 1}, gate(permitgate.WithQueueCapacity(8))},
		{"a long queue", steadyLoad{times: 2}, gate(permitgate.WithQueueCapacity(200))},
		{"a max wait", steadyLoad{times: 1.2}, gate(permitgate.WithMaxWait(30 * time.Millisecond))},
		{"shedding", steadyLoad{times: 2}, gate(permitgate.WithShedding())},
		{"deadlines", steadyLoad{times: 4, deadline: 50 * time.Millisecond}, gate(permitgate.WithShedding())},
		{"fair shares", steadyLoad{times: 1.5}, gate(permitgate.WithFairShare(nil), permitgate.WithQueueCapacity(20))},
		{"a bulkhead", steadyLoad{times: 1.5}, func() (permitgate.Limiter, error) {
			return bulkhead.NewKeyed(4, bulkhead.WithQueueCapacity(2), bulkhead.WithTotal(8), bulkhead.WithTotalMaxWait(10*time.Millisecond))
		}},
		{"a chain", steadyLoad{times: 1.5}, func() (permitgate.Limiter, error) {
			tenants, tenantsErr := bulkhead.NewKeyed(5, bulkhead.WithQueueCapacity(0))
			total, totalErr := permitgate.New(8, permitgate.WithMaxWait(10*time.Millisecond))
			return permitgate.Chain(tenants, total), errors.Join(tenantsErr, totalErr)
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				enforced, err := c.build()
				must(t, err)
				actual, _ := c.load.play(enforced, 1)

				var predicted atomic.Int64
				tried, err := c.build()
				must(t, err)
				tried, err = telemetry.Observe(tried, permitgate.Observer{OnRefuse: func(e permitgate.RefuseEvent) {
					if e.DryRun {
						predicted.Add(1)
					}
				}})
				must(t, err)
				refused, delayed := c.load.play(permitgate.DryRun(tried), 1)
				wantEqual(t, "callers refused or delayed in the dry run", refused+delayed, 0)

				t.Logf("predicted %d refusals, and %d happened", predicted.Load(), actual)
				if actual < 50 || math.Abs(float64(predicted.Load()-actual)) > float64(actual)/10 {
					t.Fail()
				}
			})
		})
	}
}
