package otelgate

import (
	"slices"
	"strings"

	"go.opentelemetry.io/otel/metric"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/backpressure"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/telemetry"
	"github.com/permitgate/permitgate/twopc"
)

// WatchGate is like [Metrics.Watch], which new code should use, for a gate's
// capacity, active, withheld, pending and queue capacity alone.
//
// It and the other methods for one kind of limiter do not refuse a second
// limiter, though what OpenTelemetry then reports is undefined.
func (m *Metrics) WatchGate(g *permitgate.Gate) (metric.Registration, error) {
	return m.watchOnly(g, "capacity", "active", "withheld", "pending", "queue.capacity")
}

// WatchBackpressure is like [Metrics.WatchGate], and also reports what is lent.
// The capacity includes that.
func (m *Metrics) WatchBackpressure(g *backpressure.Gate) (metric.Registration, error) {
	return m.watchOnly(g, "capacity", "active", "withheld", "pending", "queue.capacity", "lent")
}

// WatchBulkhead reports capacity, active and pending over all partitions
// together, and how many partitions there are. [Metrics.Watch] adds the queue's
// capacity.
func (m *Metrics) WatchBulkhead(b *bulkhead.Bulkhead) (metric.Registration, error) {
	return m.watchOnly(b, "capacity", "active", "pending", "partition.count")
}

// WatchBudget reports the budget's capacity, and its outstanding transactions
// as active.
func (m *Metrics) WatchBudget(b *twopc.Budget) (metric.Registration, error) {
	return m.watchOnly(b, "capacity", "active")
}

// WatchCap reports the cap's capacity, and its slots taken as active. For its
// outcomes, call it through [Metrics.DoCap].
func (m *Metrics) WatchCap(c *permitgate.Cap) (metric.Registration, error) {
	return m.watchOnly(c, "capacity", "active")
}

func (m *Metrics) watchOnly(limiter permitgate.Leveler, names ...string) (metric.Registration, error) {
	levels := slices.DeleteFunc(slices.Clone(m.levels), func(l level) bool {
		return !slices.Contains(names, strings.TrimPrefix(l.Name, "permitgate."))
	})
	return m.watch(limiter, levels, telemetry.Outcomes()[:firstOutcomes])
}
