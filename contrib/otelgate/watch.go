package otelgate

import (
	"context"
	"sync"

	"go.opentelemetry.io/otel/metric"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/backpressure"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/twopc"
)

// WatchGate reports the gate's capacity, active, withheld and pending at every
// collection, and its queue capacity if that is bounded.
//
// Like the other Watch methods, it goes on and keeps the limiter alive until
// the registration's Unregister is called, and it refuses a nil limiter with
// [permitgate.ErrInvalidConfig]. Watch a limiter once, or it is counted twice.
func (m *Metrics) WatchGate(g *permitgate.Gate) (metric.Registration, error) {
	return watch(m, g, func(report reporter) { m.reportGate(report, g.Snapshot()) })
}

// WatchBackpressure is like [Metrics.WatchGate], and also reports what is lent.
// The capacity includes that.
func (m *Metrics) WatchBackpressure(g *backpressure.Gate) (metric.Registration, error) {
	return watch(m, g, func(report reporter) {
		s := g.Snapshot()
		m.reportGate(report, s.Snapshot)
		report(m.lent, s.Lent)
	})
}

// WatchBulkhead reports capacity, active and pending over all partitions
// together, and how many partitions there are. It reports no single key, so
// one can be full while active is far below the capacity.
func (m *Metrics) WatchBulkhead(b *bulkhead.Bulkhead) (metric.Registration, error) {
	return watch(m, b, func(report reporter) {
		s := b.Snapshot()
		report(m.capacity, s.Capacity)
		report(m.active, s.Active)
		report(m.pending, int64(s.Pending))
		report(m.partitions, int64(s.Partitions))
	})
}

// WatchBudget reports the budget's capacity, and its outstanding transactions
// as active.
func (m *Metrics) WatchBudget(b *twopc.Budget) (metric.Registration, error) {
	return watch(m, b, func(report reporter) {
		s := b.Snapshot()
		report(m.capacity, s.Capacity)
		report(m.active, s.Outstanding)
	})
}

// WatchCap reports the cap's capacity, and its slots taken as active. For its
// outcomes, call it through [Metrics.DoCap].
func (m *Metrics) WatchCap(c *permitgate.Cap) (metric.Registration, error) {
	return watch(m, c, func(report reporter) {
		report(m.capacity, c.Capacity())
		report(m.active, c.Snapshot())
	})
}

func (m *Metrics) reportGate(report reporter, s permitgate.Snapshot) {
	report(m.capacity, s.Capacity)
	report(m.active, s.Active)
	report(m.withheld, s.Withheld)
	report(m.pending, int64(s.Pending))
	if s.QueueCapacity != permitgate.Unbounded {
		report(m.queueCapacity, int64(s.QueueCapacity))
	}
}

type reporter func(metric.Int64Observable, int64)

func watch[L any](m *Metrics, limiter *L, read func(reporter)) (metric.Registration, error) {
	if limiter == nil { // or the panic would come later, on the exporter's goroutine
		return nil, invalid("cannot watch a nil %T", limiter)
	}
	// The global provider drops the zeros from New if it has not been set by then.
	startCounters := sync.OnceFunc(m.startCounters)
	return m.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		startCounters()
		read(func(level metric.Int64Observable, value int64) { o.ObserveInt64(level, value, m.named.observe...) })
		return nil
	}, m.capacity, m.active, m.withheld, m.lent, m.pending, m.queueCapacity, m.partitions)
}
