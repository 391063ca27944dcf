package promgate

import (
	"fmt"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/telemetry"
)

// The labels are those that otelgate's series get in Prometheus, so that one set
// of queries serves both.
const (
	nameLabel     = "permitgate_name"
	outcomeLabel  = "permitgate_outcome"
	priorityLabel = "permitgate_priority"
	keyLabel      = "permitgate_key"
	reasonLabel   = "permitgate_reason"
	routeLabel    = "permitgate_route"
	dryRunLabel   = "permitgate_dry_run"
)

// A Collector reports one limiter under one name, and is a
// [prometheus.Collector]. Make it with [New]. All methods are safe from any
// goroutine.
type Collector struct {
	labelOf    func(key string) string // or nil
	classes    sync.Map                // from class to *classSeries
	acquires   *prometheus.CounterVec
	wait, hold *prometheus.HistogramVec
	refusals   *refusals

	watched atomic.Pointer[permitgate.Leveler]
	gauges  []gauge
	reason  *prometheus.Desc
}

// An Option configures [New].
type Option func(*config) error

type config struct {
	labelOf func(key string) string
	named   int // keys and routes, by WithMostRefused
}

// WithKeyLabel splits outcomes, waits and holds by what labelOf returns for a
// request's key, such as a tenant's tier. Each result is a set of series that
// lasts as long as the collector, so return one of a few fixed words, and never a
// key that a client chose. Calls with no key get an empty label without asking.
//
// It runs on the caller's goroutine for each event, so it must be quick and safe
// for concurrent use. A panic in it reaches that caller, and leaks no units.
func WithKeyLabel(labelOf func(key string) string) Option {
	return func(c *config) error {
		if labelOf == nil {
			return invalid("WithKeyLabel was given nil")
		}
		c.labelOf = labelOf
		return nil
	}
}

// WithMostRefused names the n keys and the n routes that were refused most in the last
// minute, where n is from 1 to 100. That takes at most 2n series at a time, and as many again
// for a dry run. Keys become labels, so do not use it if they are secret.
func WithMostRefused(n int) Option {
	return func(c *config) error {
		if n < 1 || n > 100 {
			return invalid("WithMostRefused must be from 1 to 100, got %d", n)
		}
		c.named = n
		return nil
	}
}

// New returns the collector for the limiter of that name, such as "database". A
// registry refuses a second one of the same name. For more fixed labels, register
// through [prometheus.WrapRegistererWith].
//
// A name that is empty or not UTF-8, and a nil or bad option, give an
// error that matches [permitgate.ErrInvalidConfig].
func New(name string, opts ...Option) (*Collector, error) {
	if name == "" || !utf8.ValidString(name) {
		return nil, invalid("the name must be UTF-8 and not empty, got %q", name)
	}
	var cfg config
	for i, opt := range opts {
		if opt == nil {
			return nil, invalid("option %d of %d is nil", i+1, len(opts))
		}
		if err := opt(&cfg); err != nil {
			return nil, err
		}
	}

	named := prometheus.Labels{nameLabel: name}
	c := &Collector{
		labelOf: cfg.labelOf,
		acquires: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "permitgate_acquires_total", Help: "Calls for units, by how they ended.", ConstLabels: named,
		}, []string{priorityLabel, keyLabel, outcomeLabel}),
		wait: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "permitgate_wait_duration_seconds", Help: "Time from a call to its admission or refusal.",
			ConstLabels: named, Buckets: telemetry.WaitBuckets(),
		}, []string{priorityLabel, keyLabel, outcomeLabel}),
		hold: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "permitgate_hold_duration_seconds", Help: "Time from an admission to its release.",
			ConstLabels: named, Buckets: telemetry.HoldBuckets(),
		}, []string{priorityLabel, keyLabel}),
		refusals: newRefusals(named, cfg.named),
		gauges:   newGauges(named),
		reason:   prometheus.NewDesc("permitgate_capacity_reason", "Is 1 for the reason that the capacity last moved.", []string{reasonLabel}, named),
	}
	c.seriesOf(permitgate.PriorityNormal, "") // starts its counters at 0
	return c, nil
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	c.acquires.Describe(descs)
	c.wait.Describe(descs)
	c.hold.Describe(descs)
	c.refusals.describe(descs)
	for _, g := range c.gauges {
		descs <- g.desc
	}
	descs <- c.reason
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	c.collectOutcomes(metrics)
	c.hold.Collect(metrics)
	if limiter := c.watched.Load(); limiter != nil {
		c.collectLevels(metrics, (*limiter).Levels())
	}
	c.refusals.collect(metrics)
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: promgate: %s", permitgate.ErrInvalidConfig, fmt.Sprintf(format, args...))
}
