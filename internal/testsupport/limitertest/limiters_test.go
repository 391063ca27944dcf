package limitertest_test

import (
	"errors"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/backpressure"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/internal/testsupport/limitertest"
	"github.com/permitgate/permitgate/telemetry"
)

const capacity = limitertest.Capacity

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// run is for a limiter that has a method Close, or else is bare.
func run[L limitertest.Limiter](t *testing.T, build func(limitertest.Settings) (L, error)) {
	type closer interface{ Close() }
	_, closes := any(*new(L)).(closer)
	limitertest.Run(t, limitertest.Subject{
		New: func(t *testing.T, s limitertest.Settings) limitertest.Limiter {
			l, err := build(s)
			if err != nil {
				t.Fatal(err)
			}
			return l
		},
		Close: func(l limitertest.Limiter) { l.(closer).Close() },
		Bare:  !closes,
	})
}

func TestGate(t *testing.T) {
	run(t, func(s limitertest.Settings) (*permitgate.Gate, error) {
		return permitgate.New(capacity, limitertest.GateOptions.For(s)...)
	})
}

func TestGateWithAMaxWeight(t *testing.T) {
	run(t, func(s limitertest.Settings) (*permitgate.Gate, error) {
		return permitgate.New(capacity, limitertest.GateOptions.For(s, permitgate.WithMaxWeight(capacity))...)
	})
}

func TestGateWithFairShare(t *testing.T) {
	run(t, func(s limitertest.Settings) (*permitgate.Gate, error) {
		return permitgate.New(capacity, limitertest.GateOptions.For(s, permitgate.WithFairShare(nil))...)
	})
}

// chained is a chain that shows the levels and the holders of the gate that limits it.
type chained struct {
	permitgate.Limiter
	permitgate.Screener
	waiting
	shown
}

type waiting interface{ MaxWait() time.Duration }

type shown interface {
	permitgate.Leveler
	Holders() []permitgate.Holder
	Close()
}

func TestChain(t *testing.T) {
	limitertest.Run(t, limitertest.Subject{
		New: func(t *testing.T, s limitertest.Settings) limitertest.Limiter {
			gate, gateErr := permitgate.New(capacity, limitertest.GateOptions.For(s)...)
			roomy, capErr := permitgate.NewCap(10 * capacity)
			observed, observeErr := telemetry.Observe(gate, permitgate.Observer{})
			if err := errors.Join(gateErr, capErr, observeErr); err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() {
				if held := roomy.Snapshot(); held != 0 {
					t.Errorf("%d units of the second limiter were not released", held)
				}
			})
			chain := permitgate.Chain(observed, roomy)
			return chained{chain, chain.(permitgate.Screener), chain.(waiting), gate}
		},
		Close:    func(l limitertest.Limiter) { l.(chained).Close() },
		Observed: true,
		Allocs:   2,
	})
}

// enforced is a dry run that has ended, with the holders of its gate.
type enforced struct {
	*permitgate.Rehearsal
	gate *permitgate.Gate
}

func (e enforced) Holders() []permitgate.Holder { return e.gate.Holders() }
func (e enforced) Close()                       { e.gate.Close() }

func TestADryRunThatHasEnded(t *testing.T) {
	run(t, func(s limitertest.Settings) (enforced, error) {
		gate, err := permitgate.New(capacity, limitertest.GateOptions.For(s)...)
		rehearsal := permitgate.DryRun(gate)
		rehearsal.Enforce(true)
		return enforced{rehearsal, gate}, err
	})
}

func TestCap(t *testing.T) {
	run(t, func(limitertest.Settings) (*permitgate.Cap, error) { return permitgate.NewCap(capacity) })
}

func TestBackpressure(t *testing.T) {
	options := limitertest.Options[backpressure.Option]{
		QueueCapacity: backpressure.WithQueueCapacity, MaxWait: backpressure.WithMaxWait, Observer: backpressure.WithObserver,
		Tracking: backpressure.WithTracking, LongHold: backpressure.WithLongHold,
	}
	run(t, func(s limitertest.Settings) (*backpressure.Gate, error) {
		return backpressure.New(options.For(s, backpressure.WithCapacity(capacity), backpressure.WithCeiling(capacity))...)
	})
}

func TestAdaptive(t *testing.T) {
	options := limitertest.Options[adaptive.Option]{
		QueueCapacity: adaptive.WithQueueCapacity, MaxWait: adaptive.WithMaxWait, Observer: adaptive.WithObserver,
		Tracking: adaptive.WithTracking, LongHold: adaptive.WithLongHold,
	}
	run(t, func(s limitertest.Settings) (*adaptive.Limiter, error) {
		return adaptive.New(options.For(s, adaptive.WithMinLimit(capacity), adaptive.WithMaxLimit(capacity))...)
	})
}

func TestBulkhead(t *testing.T) {
	options := limitertest.Options[bulkhead.Option]{
		QueueCapacity: bulkhead.WithQueueCapacity, MaxWait: bulkhead.WithMaxWait, Observer: bulkhead.WithObserver,
		Tracking: bulkhead.WithTracking, LongHold: bulkhead.WithLongHold,
	}
	keyed := func(name string, perKey, total int64, others ...bulkhead.Option) {
		t.Run(name, func(t *testing.T) {
			run(t, func(s limitertest.Settings) (*bulkhead.Bulkhead, error) {
				opts := options.For(s, others...)
				if total > 0 {
					opts = append(opts, bulkhead.WithTotal(total), bulkhead.WithTotalQueueCapacity(s.QueueCapacity))
				}
				return bulkhead.NewKeyed(perKey, opts...)
			})
		})
	}
	keyed("keyed", capacity, 0)
	keyed("full at the key", capacity, 10*capacity)
	keyed("full at the total", 10*capacity, capacity)
	keyed("fair shares", 10*capacity, capacity, bulkhead.WithFairShare(nil))
	t.Run("hashed", func(t *testing.T) {
		run(t, func(s limitertest.Settings) (*bulkhead.Bulkhead, error) {
			return bulkhead.New(3, capacity, options.For(s)...)
		})
	})
}
