package otelgate_test

import (
	"context"
	"fmt"
	"log"

	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/otelgate"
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
	watch, err := metrics.WatchGate(gate)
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
	// permitgate.pending 0 {waiter}
}

func ExampleMetrics_DoCap() {
	metrics, err := otelgate.New("prepared")
	if err != nil {
		log.Fatal(err)
	}
	slots, err := permitgate.NewCap(1)
	if err != nil {
		log.Fatal(err)
	}
	// Counted as one admission and one limit_exceeded.
	fmt.Println(metrics.DoCap(slots, func() error {
		return metrics.DoCap(slots, func() error { return nil })
	}))
	// Output: permitgate: TWOPC_OUTSTANDING_LIMIT_EXCEEDED: 1 outstanding, capacity 1
}
