package promgate_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/promgate"
	"github.com/permitgate/permitgate/telemetry"
)

func Example() {
	registry := prometheus.NewRegistry()

	metrics, err := promgate.New("database")
	if err != nil {
		log.Fatal(err)
	}
	gate, err := permitgate.New(10, permitgate.WithObserver(metrics.Observer()))
	if err != nil {
		log.Fatal(err)
	}
	if err := metrics.Watch(gate); err != nil {
		log.Fatal(err)
	}
	registry.MustRegister(metrics)

	permit, _ := gate.TryAcquireN(4)
	defer permit.Release()
	printScrape(registry, "permitgate_active", "permitgate_capacity")
	// Output:
	// permitgate_active{permitgate_name="database"} 4
	// permitgate_capacity{permitgate_name="database"} 10
}

// A cap takes no observer, so this one is called through telemetry.Observe.
func ExampleWithKeyLabel() {
	tiers := map[string]string{"acme": "pro"}

	metrics, err := promgate.New("exports", promgate.WithKeyLabel(func(tenant string) string {
		return tiers[tenant]
	}))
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

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics)
	_, permit, _ := permitgate.Acquire(context.Background(), limiter, permitgate.Request{Key: "acme", Priority: permitgate.PriorityHigh})
	defer permit.Release()
	printScrape(registry, "permitgate_acquires_total")
	// Output:
	// permitgate_acquires_total{permitgate_key="pro",permitgate_name="exports",permitgate_outcome="admitted",permitgate_priority="64"} 1
}

// printScrape prints those series of the metrics that are not 0.
func printScrape(registry *prometheus.Registry, metrics ...string) {
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, metric := range metrics {
		for line := range strings.Lines(page.Body.String()) {
			if strings.HasPrefix(line, metric+"{") && !strings.HasSuffix(line, " 0\n") {
				fmt.Print(line)
			}
		}
	}
}

func ExampleWithMostRefused() {
	metrics, err := promgate.New("api", promgate.WithMostRefused(10))
	if err != nil {
		log.Fatal(err)
	}
	gate, err := permitgate.New(1, permitgate.WithQueueCapacity(0), permitgate.WithObserver(metrics.Observer()))
	if err != nil {
		log.Fatal(err)
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics)
	for range 3 {
		_, permit, _ := permitgate.Acquire(context.Background(), gate, permitgate.Request{Key: "acme"})
		defer permit.Release()
	}
	printScrape(registry, "permitgate_most_refused_keys")
	// Output:
	// permitgate_most_refused_keys{permitgate_dry_run="false",permitgate_key="acme",permitgate_name="api"} 2
}
