package otelgate

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/permitgate/permitgate/telemetry"
)

// nameMostRefused has each collection read that many keys and routes, unless n is nil. The
// gauges are observable, since the SDK then forgets a series that is no longer reported.
func (m *Metrics) nameMostRefused(n *int) error {
	if n == nil {
		return nil
	}
	m.mostRefused = new(telemetry.MostRefused)
	keys, keysErr := m.meter.Int64ObservableGauge("permitgate.most_refused.keys",
		metric.WithUnit("{acquire}"), metric.WithDescription("Refusals in the last minute, for the keys that had most."))
	routes, routesErr := m.meter.Int64ObservableGauge("permitgate.most_refused.routes",
		metric.WithUnit("{acquire}"), metric.WithDescription("Refusals in the last minute, for the routes that had most."))
	if err := errors.Join(keysErr, routesErr); err != nil {
		return err
	}
	_, err := m.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		m.observeRefused(o, keys, keyKey, m.mostRefused.Keys(*n))
		m.observeRefused(o, routes, routeKey, m.mostRefused.Routes(*n))
		return nil
	}, keys, routes)
	return err
}

func (m *Metrics) observeRefused(o metric.Observer, gauge metric.Int64Observable, by attribute.Key, most []telemetry.Refused) {
	for _, refused := range most {
		o.ObserveInt64(gauge, refused.Count, newLabels(m.common, by.String(refused.Name), dryRunKey.Bool(refused.DryRun)).observe...)
	}
}
