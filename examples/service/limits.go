package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/otelgate"
)

type limits struct {
	tenants *bulkhead.Bulkhead
	workers *permitgate.Gate // rather than the bulkhead's own total, which cannot be resized
}

// newLimits watches the limits for the life of the process, so it keeps no
// registration to undo.
func newLimits(c config, provider metric.MeterProvider) (*limits, error) {
	tenantMetrics, tenantsErr := otelgate.New("tenants", otelgate.WithMeterProvider(provider))
	workerMetrics, workersErr := otelgate.New("workers", otelgate.WithMeterProvider(provider))
	if err := errors.Join(tenantsErr, workersErr); err != nil {
		return nil, err
	}

	tenants, err := bulkhead.NewKeyed(c.perTenant,
		bulkhead.WithQueueCapacity(c.queue),
		bulkhead.WithMaxWait(c.maxWait),
		bulkhead.WithMaxKeys(1000),
		bulkhead.WithObserver(tenantMetrics.Observer()))
	if err != nil {
		return nil, fmt.Errorf("-per-tenant, -queue or -max-wait: %w", err)
	}
	// This queue needs no bound of its own: all in it hold a tenant's permit.
	workers, err := permitgate.New(c.capacity,
		permitgate.WithMaxWait(c.maxWait),
		permitgate.WithObserver(workerMetrics.Observer()))
	if err != nil {
		return nil, fmt.Errorf("-capacity: %w", err)
	}

	_, tenantsErr = tenantMetrics.WatchBulkhead(tenants)
	_, workersErr = workerMetrics.WatchGate(workers)
	return &limits{tenants, workers}, errors.Join(tenantsErr, workersErr)
}

// newPrometheus returns a provider, and the page that shows what it records.
func newPrometheus() (metric.MeterProvider, http.Handler, error) {
	registry := prometheus.NewRegistry()
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo())
	if err != nil {
		return nil, nil, err
	}
	return sdk.NewMeterProvider(sdk.WithReader(reader)), promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), nil
}
