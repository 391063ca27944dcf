package otelgate

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/permitgate/permitgate"
)

const (
	scope      = "github.com/permitgate/permitgate/contrib/otelgate"
	nameKey    = attribute.Key("permitgate.name")
	outcomeKey = attribute.Key("permitgate.outcome")
)

// The SDK's default buckets are meant for milliseconds. Most waits are far
// shorter than a request, and a prepared transaction can be held far longer.
var (
	waitBuckets = []float64{0.0001, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30}
	holdBuckets = []float64{0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}
)

// Metrics reports one limiter under one name. Make it with [New]. All methods
// are safe from any goroutine.
type Metrics struct {
	meter     metric.Meter
	named     labels
	byOutcome [len(outcomes)]labels

	acquires   metric.Int64Counter
	wait, hold metric.Float64Histogram

	capacity, active, withheld, lent   metric.Int64ObservableUpDownCounter
	pending, queueCapacity, partitions metric.Int64ObservableUpDownCounter
}

// labels is one attribute set as each kind of instrument takes it. They are
// made once, so that recording allocates nothing.
type labels struct {
	add     []metric.AddOption
	record  []metric.RecordOption
	observe []metric.ObserveOption
}

func newLabels(common []attribute.KeyValue, own ...attribute.KeyValue) labels {
	set := metric.WithAttributeSet(attribute.NewSet(slices.Concat(common, own)...))
	return labels{[]metric.AddOption{set}, []metric.RecordOption{set}, []metric.ObserveOption{set}}
}

// An Option configures [New].
type Option func(*config)

type config struct {
	provider   metric.MeterProvider
	attributes []attribute.KeyValue
}

// WithMeterProvider replaces the global provider.
func WithMeterProvider(provider metric.MeterProvider) Option {
	return func(c *config) { c.provider = provider }
}

// WithAttributes adds fixed attributes to every series. They cannot replace the
// name or the outcome.
func WithAttributes(attributes ...attribute.KeyValue) Option {
	return func(c *config) { c.attributes = append(c.attributes, attributes...) }
}

// New returns the metrics for the limiter of that name, such as "database".
// Limiters that share a name and attributes are reported as their sum. The
// global provider may be set later, and what happens until then is not recorded.
//
// A name that is empty or not UTF-8, a nil option and a nil provider give an
// error that matches [permitgate.ErrInvalidConfig].
func New(name string, opts ...Option) (*Metrics, error) {
	if name == "" || !utf8.ValidString(name) {
		return nil, invalid("the name must be UTF-8 and not empty, got %q", name)
	}
	c := config{provider: otel.GetMeterProvider()}
	for i, opt := range opts {
		if opt == nil {
			return nil, invalid("option %d of %d is nil", i+1, len(opts))
		}
		opt(&c)
	}
	if c.provider == nil {
		return nil, invalid("WithMeterProvider was given nil")
	}

	m := &Metrics{meter: c.provider.Meter(scope), named: newLabels(c.attributes, nameKey.String(name))}
	for i, o := range outcomes {
		m.byOutcome[i] = newLabels(c.attributes, nameKey.String(name), outcomeKey.String(o.name))
	}
	if err := m.makeInstruments(); err != nil {
		return nil, fmt.Errorf("otelgate: making instruments: %w", err)
	}
	m.startCounters()
	return m, nil
}

func (m *Metrics) makeInstruments() (failures error) {
	level := func(name, unit, description string) metric.Int64ObservableUpDownCounter {
		made, err := m.meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
		failures = errors.Join(failures, err)
		return made
	}
	m.capacity = level("permitgate.capacity", "{unit}", "Units that can be active at once.")
	m.active = level("permitgate.active", "{unit}", "Units that are held or withheld.")
	m.withheld = level("permitgate.withheld", "{unit}", "Units that the limiter itself keeps back.")
	m.lent = level("permitgate.lent", "{unit}", "Units lent beyond the configured capacity.")
	m.pending = level("permitgate.pending", "{waiter}", "Callers that wait for units.")
	m.queueCapacity = level("permitgate.queue.capacity", "{waiter}", "Callers that may wait at once.")
	m.partitions = level("permitgate.partition.count", "{partition}", "A bulkhead's partitions, or its keys in use.")

	duration := func(name, description string, buckets []float64) metric.Float64Histogram {
		made, err := m.meter.Float64Histogram(name,
			metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(buckets...))
		failures = errors.Join(failures, err)
		return made
	}
	m.wait = duration("permitgate.wait.duration", "Time from a call to its admission or refusal.", waitBuckets)
	m.hold = duration("permitgate.hold.duration", "Time from an admission to its release.", holdBuckets)

	var err error
	m.acquires, err = m.meter.Int64Counter("permitgate.acquires",
		metric.WithUnit("{acquire}"), metric.WithDescription("Calls for units, by how they ended."))
	return errors.Join(failures, err)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: otelgate: %s", permitgate.ErrInvalidConfig, fmt.Sprintf(format, args...))
}
