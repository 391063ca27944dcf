package otelgate_test

import (
	"fmt"
	"log"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/otelgate"
)

func ExampleMetrics_Watch() {
	metrics, err := otelgate.New("database")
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

	_, err = metrics.Watch(gate)
	fmt.Println(err)
	// Output: permitgate: invalid configuration: otelgate: these metrics watch a limiter already
}
