package otelgate_test

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/otelgate"
	"github.com/permitgate/permitgate/telemetry"
)

// collectEverything returns every instrument, each with a reading.
func collectEverything(t *testing.T) []metricdata.Metrics {
	r := newRig(otelgate.WithMostRefused(1))
	must(r.Watch(&own{permitgate.Levels{SharedLimit: 30, Reason: "probe", DryRun: true}}))
	r.Observer().OnAdmit(permitgate.AdmitEvent{})
	r.Observer().OnRefuse(permitgate.RefuseEvent{Key: "a", Route: "b", Err: permitgate.ErrShed})
	r.Observer().OnRelease(permitgate.ReleaseEvent{})
	return r.collect(t)
}

// inPrometheus returns the name and the type that OpenTelemetry's Prometheus
// exporter gives an instrument. It stands in for that exporter, which would put
// Prometheus's client into the module graph of every user.
func inPrometheus(t *testing.T, m metricdata.Metrics) (name, kind string) {
	name = strings.ReplaceAll(m.Name, ".", "_")
	if m.Unit == "s" {
		name += "_seconds"
	} else if !strings.HasPrefix(m.Unit, "{") { // only a unit in braces adds no suffix
		t.Errorf("%s has the unit %q, whose suffix this test does not know", m.Name, m.Unit)
	}
	switch data := m.Data.(type) {
	case metricdata.Histogram[float64]:
		return name, "histogram"
	case metricdata.Sum[int64]:
		if data.IsMonotonic {
			return name + "_total", "counter"
		}
	}
	return name, "gauge"
}

// promgate is tested against the same table, so one set of queries serves both.
func TestTheMetricsReachPrometheusUnderTheNamesAndTypesInTheGuide(t *testing.T) {
	// It is a link, since go test keeps a cached pass when a file outside the module changes.
	guide := string(must(os.ReadFile("testdata/guide.md")))
	want := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(permitgate_\\w+)` \\| (\\w+)(?:.*From otelgate it is `(\\w+)`)?").FindAllStringSubmatch(guide, -1) {
		name, kind, ownName := row[1], row[2], row[3]
		if ownName != "" {
			name = ownName
		}
		want[name] = kind
	}
	got := map[string]string{}
	for _, m := range collectEverything(t) {
		name, kind := inPrometheus(t, m)
		got[name] = kind
	}
	if !maps.Equal(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func TestWaitsAndHoldsHaveTheBucketsThatPromgateUses(t *testing.T) {
	got := map[string][]float64{}
	for _, m := range collectEverything(t) {
		if histogram, ok := m.Data.(metricdata.Histogram[float64]); ok {
			got[m.Name] = histogram.DataPoints[0].Bounds
		}
	}
	want := map[string][]float64{"permitgate.wait.duration": telemetry.WaitBuckets(), "permitgate.hold.duration": telemetry.HoldBuckets()}
	if !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}
