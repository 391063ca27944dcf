package otelgate_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/backpressure"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/otelgate"
	"github.com/permitgate/permitgate/twopc"
)

func TestAPrometheusScrapeShowsEveryKindOfLimiter(t *testing.T) {
	registry := prometheus.NewRegistry()
	provider := sdk.NewMeterProvider(sdk.WithReader(must(exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo()))))
	named := func(name string) *otelgate.Metrics {
		return must(otelgate.New(name, otelgate.WithMeterProvider(provider)))
	}

	m := named("db")
	gate := must(permitgate.New(2, permitgate.WithQueueCapacity(0), permitgate.WithObserver(m.Observer())))
	must(m.WatchGate(gate))
	must(gate.AcquireN(t.Context(), 2))
	_, _ = gate.Acquire(t.Context())
	m.Observer().OnRefuse(permitgate.RefuseEvent{Wait: 3 * time.Millisecond, Err: permitgate.ErrWaitTimeout})

	m = named("tenants")
	tenants := must(bulkhead.NewKeyed(1, bulkhead.WithObserver(m.Observer())))
	must(m.WatchBulkhead(tenants))
	must(tenants.TryAcquire("secret-tenant"))

	m = named("prepared")
	budget := must(twopc.New(4, twopc.WithObserver(m.Observer())))
	must(m.WatchBudget(budget))
	budget.Adopt("secret-id", 2*time.Minute)
	budget.Release("secret-id")

	must(named("ingest").WatchBackpressure(must(backpressure.New())))
	must(named("a\"} 1\nb").WatchCap(must(permitgate.NewCap(7))))

	page := scrape(t, registry)
	lines := strings.Split(page, "\n")
	for _, want := range []string{
		`# TYPE permitgate_active gauge`,
		`# TYPE permitgate_acquires_total counter`,
		`# TYPE permitgate_wait_duration_seconds histogram`,
		`permitgate_capacity{permitgate_name="db"} 2`,
		`permitgate_active{permitgate_name="db"} 2`,
		`permitgate_withheld{permitgate_name="db"} 0`,
		`permitgate_pending{permitgate_name="db"} 0`,
		`permitgate_queue_capacity{permitgate_name="db"} 0`,
		`permitgate_acquires_total{permitgate_name="db",permitgate_outcome="admitted"} 1`,
		`permitgate_acquires_total{permitgate_name="db",permitgate_outcome="queue_full"} 1`,
		`permitgate_acquires_total{permitgate_name="db",permitgate_outcome="closed"} 0`,
		`permitgate_wait_duration_seconds_bucket{permitgate_name="db",permitgate_outcome="wait_timeout",le="0.0025"} 0`,
		`permitgate_wait_duration_seconds_bucket{permitgate_name="db",permitgate_outcome="wait_timeout",le="0.005"} 1`,
		`permitgate_partition_count{permitgate_name="tenants"} 1`,
		`permitgate_hold_duration_seconds_bucket{permitgate_name="prepared",le="60"} 0`,
		`permitgate_hold_duration_seconds_bucket{permitgate_name="prepared",le="300"} 1`,
		`permitgate_lent{permitgate_name="ingest"} 0`,
		`permitgate_capacity{permitgate_name="a\"} 1\nb"} 7`,
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("no line %s", want)
		}
	}
	if strings.Contains(page, "secret") {
		t.Error("a key or an id is on the page")
	}
	if t.Failed() {
		t.Log(page)
	}
}

func scrape(t *testing.T, registry *prometheus.Registry) string {
	t.Helper()
	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	page := string(must(io.ReadAll(response.Body)))
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s", response.Status, page)
	}
	return page
}
