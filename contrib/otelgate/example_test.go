package otelgate_test

import (
	"context"
	"fmt"
	"log"

	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/otelgate"
	"github.com/permitgate/permitgate/telemetry"
)

func Example() {
	reader := sdk.NewManualReader() // a service has an exporter here
	provider := sdk.NewMeterProvider(sdk.WithReader(reader))

	metrics, err := otelgate.New("database", otelgate.WithMeterProvider(provider))
	if err != nil {
		log.Fatal(err)
	}
	gate, err := permitgate.New(10, permitgate.WithObserver(metrics.Observer()))
	if err != nil {
		log.Fatal(err)
	}
	watch, err := metrics.Watch(gate)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = watch.Unregister() }()

	permit, _ := gate.TryAcquireN(4)
	defer permit.Release()

	var data metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &data); err != nil {
		log.Fatal(err)
	}
	for _, m := range data.ScopeMetrics[0].Metrics {
		if level, ok := m.Data.(metricdata.Sum[int64]); ok && !level.IsMonotonic {
			fmt.Println(m.Name, level.DataPoints[0].Value, m.Unit)
		}
	}
	// Unordered output:
	// permitgate.capacity 10 {unit}
	// permitgate.active 4 {unit}
	// permitgate.withheld 0 {unit}
	// permitgate.lent 0 {unit}
	// permitgate.pending 0 {waiter}
	// permitgate.partition.count 0 {partition}
}

// A cap takes no observer, so its calls go through a wrapper that has one.
func ExampleMetrics_Observer() {
	metrics, err := otelgate.New("prepared")
	if err != nil {
		log.Fatal(err)
	}
	slots, err := permitgate.NewCap(1)
	if err != nil {
		log.Fatal(err)
	}
	limiter, err := telemetry.Observe(slots, metrics.Observer())
	if err != nil {
		log.Fatal(err)
	}
	// The metrics count each call under the outcome that is printed here.
	for range 2 {
		_, permit, err := permitgate.Acquire(context.Background(), limiter, permitgate.Request{})
		defer permit.Release()
		fmt.Println(permitgate.OutcomeOf(err))
	}
	// Output:
	// admitted
	// limit_exceeded
}
