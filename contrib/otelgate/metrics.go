package otelgate

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/telemetry"
)

const (
	scope      = "github.com/permitgate/permitgate/contrib/otelgate"
	nameKey    = attribute.Key("permitgate.name")
	outcomeKey = attribute.Key("permitgate.outcome")
	reasonKey  = attribute.Key("permitgate.reason")
	keyKey     = attribute.Key("permitgate.key")
	routeKey   = attribute.Key("permitgate.route")
	dryRunKey  = attribute.Key("permitgate.dry_run")
)

// Metrics reports one limiter under one name. Make it with [New]. All methods
// are safe from any goroutine.
type Metrics struct {
	meter     metric.Meter
	common    []attribute.KeyValue // of every series
	named     labels
	byOutcome map[string]labels

	acquires, dryRun metric.Int64Counter
	wait, hold       metric.Float64Histogram
	mostRefused      *telemetry.MostRefused // nil without WithMostRefused
	dryRunSeen       sync.Once

	levels   []level
	reason   metric.Int64ObservableUpDownCounter
	watching atomic.Bool // set from a Watch until its Unregister
}

type level struct {
	telemetry.Level
	instrument metric.Int64Observable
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

// New returns the metrics for the limiter of that name, such as "database".
// Give each limiter a name or attributes of its own: OpenTelemetry leaves the
// result of two readings of one series undefined. The global provider may be set
// later, and what happens until then is not recorded.
//
// The name and the attributes are also those of the instrumentation scope. The SDK
// limits the series of each scope's instruments, so no limiter can crowd out another.
//
// A name that is empty or not UTF-8, and a nil or bad option, give an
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
	if err := c.check(); err != nil {
		return nil, err
	}

	common := append(c.attributes, nameKey.String(name))
	meter := c.provider.Meter(scope, metric.WithInstrumentationAttributes(common...))
	m := &Metrics{meter: meter, common: common, named: newLabels(common), byOutcome: map[string]labels{}}
	for _, outcome := range telemetry.Outcomes() {
		m.byOutcome[outcome] = newLabels(common, outcomeKey.String(outcome))
	}
	if err := errors.Join(m.makeInstruments(), m.nameMostRefused(c.named)); err != nil {
		return nil, fmt.Errorf("otelgate: making instruments: %w", err)
	}
	m.startCounters()
	return m, nil
}

func (m *Metrics) makeInstruments() (failures error) {
	for _, l := range telemetry.Levels() {
		instrument, err := m.instrumentFor(l)
		failures = errors.Join(failures, err)
		m.levels = append(m.levels, level{l, instrument})
	}

	duration := func(name, description string, buckets []float64) metric.Float64Histogram {
		made, err := m.meter.Float64Histogram(name,
			metric.WithUnit("s"), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(buckets...))
		failures = errors.Join(failures, err)
		return made
	}
	m.wait = duration("permitgate.wait.duration", "Time from a call to its admission or refusal.", telemetry.WaitBuckets())
	m.hold = duration("permitgate.hold.duration", "Time from an admission to its release.", telemetry.HoldBuckets())

	var reasonErr, acquiresErr, dryRunErr error
	m.reason, reasonErr = m.meter.Int64ObservableUpDownCounter("permitgate.capacity.reason",
		metric.WithUnit("{limiter}"), metric.WithDescription("Is 1 for the reason that the capacity last moved."))
	m.acquires, acquiresErr = m.meter.Int64Counter("permitgate.acquires",
		metric.WithUnit("{acquire}"), metric.WithDescription("Calls for units, by how they ended."))
	m.dryRun, dryRunErr = m.meter.Int64Counter("permitgate.dry_run.refusals",
		metric.WithUnit("{acquire}"), metric.WithDescription("Calls that a dry run let through, by how they would have been refused."))
	return errors.Join(failures, reasonErr, acquiresErr, dryRunErr)
}

// instrumentFor returns an up-down counter, or a gauge for what does not add up.
func (m *Metrics) instrumentFor(l telemetry.Level) (metric.Int64Observable, error) {
	if l.Shared {
		return m.meter.Int64ObservableGauge(l.Name, metric.WithUnit(l.Unit), metric.WithDescription(l.Help))
	}
	return m.meter.Int64ObservableUpDownCounter(l.Name, metric.WithUnit(l.Unit), metric.WithDescription(l.Help))
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: otelgate: %s", permitgate.ErrInvalidConfig, fmt.Sprintf(format, args...))
}
