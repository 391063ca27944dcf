package promgate

import (
	"reflect"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/telemetry"
)

// Watch has each scrape read the limiter's levels, once. It can be called before
// or after the collector is registered.
//
// A nil limiter gives an error that matches [permitgate.ErrInvalidConfig]. So
// do a dry run of a chain, which has no levels, and a second call: give each limiter
// a collector and a name of its own.
func (c *Collector) Watch(limiter permitgate.Leveler) error {
	if v := reflect.ValueOf(limiter); limiter == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return invalid("cannot watch a nil limiter (%T)", limiter) // or the panic would come in a scrape
	}
	if !telemetry.HasLevels(limiter) {
		return invalid("this dry run has no levels: if it wraps a chain, watch each of the chain's limiters")
	}
	if !c.watched.CompareAndSwap(nil, &limiter) {
		return invalid("this collector watches a limiter already")
	}
	return nil
}

type gauge struct {
	telemetry.Level
	desc *prometheus.Desc
}

// Prometheus keeps the suffix _count for histograms and summaries.
var gaugeName = strings.NewReplacer(".count", "s", ".", "_")

func newGauges(named prometheus.Labels) (gauges []gauge) {
	for _, level := range telemetry.Levels() {
		gauges = append(gauges, gauge{level, prometheus.NewDesc(gaugeName.Replace(level.Name), level.Help, nil, named)})
	}
	return gauges
}

func (c *Collector) collectLevels(metrics chan<- prometheus.Metric, levels permitgate.Levels) {
	for _, g := range c.gauges {
		if value, ok := g.Read(levels); ok {
			metrics <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, float64(value))
		}
	}
	if levels.DryRun {
		c.refusals.dryRunByOutcome()
	}
	if levels.Reason != "" {
		metrics <- prometheus.MustNewConstMetric(c.reason, prometheus.GaugeValue, 1, labelValue(levels.Reason))
	}
}

// labelValue mends text that is not UTF-8, at which client_golang would panic.
func labelValue(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
