package otelgate

import (
	"context"
	"reflect"
	"strings"
	"sync"

	"go.opentelemetry.io/otel/metric"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/telemetry"
)

// Watch reports any limiter's levels, read once at each collection. It goes on,
// and keeps the limiter alive, until the registration's Unregister is called.
//
// A nil limiter gives an error that matches [permitgate.ErrInvalidConfig]. So
// do a dry run of a chain, which has no levels, and a second limiter while the first is
// watched: give each limiter a name of its own.
func (m *Metrics) Watch(limiter permitgate.Leveler) (metric.Registration, error) {
	// A nil limiter would otherwise panic later, on the exporter's goroutine.
	if v := reflect.ValueOf(limiter); limiter == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, invalid("cannot watch a nil %T", limiter)
	}
	if !telemetry.HasLevels(limiter) {
		return nil, invalid("this dry run has no levels: if it wraps a chain, watch each of the chain's limiters")
	}
	if !m.watching.CompareAndSwap(false, true) {
		return nil, invalid("these metrics watch a limiter already")
	}
	registration, err := m.register(limiter)
	if err != nil {
		m.watching.Store(false)
		return nil, err
	}
	return &watch{registration, sync.OnceFunc(func() { m.watching.Store(false) })}, nil
}

// A watch makes way for another when it ends.
type watch struct {
	metric.Registration
	makeWay func()
}

func (w *watch) Unregister() error {
	defer w.makeWay()
	return w.Registration.Unregister()
}

// register has each collection read the limiter's levels.
func (m *Metrics) register(limiter permitgate.Leveler) (metric.Registration, error) {
	instruments := []metric.Observable{m.reason}
	for _, l := range m.levels {
		instruments = append(instruments, l.instrument)
	}
	// The global provider drops the zeros from New if it has not been set by then.
	startCounters := sync.OnceFunc(m.startCounters)
	return m.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		startCounters()
		now := limiter.Levels()
		if now.DryRun {
			m.dryRunSeen.Do(m.startDryRun)
		}
		for _, l := range m.levels {
			if value, ok := l.Read(now); ok {
				o.ObserveInt64(l.instrument, value, m.named.observe...)
			}
		}
		if now.Reason != "" {
			// Text that is not UTF-8 would fail the whole export.
			reason := reasonKey.String(strings.ToValidUTF8(now.Reason, "\uFFFD"))
			o.ObserveInt64(m.reason, 1, newLabels(m.common, reason).observe...)
		}
		return nil
	}, instruments...)
}
