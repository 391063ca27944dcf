package otelgate_test

import (
	"context"
	"maps"
	"strings"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/attribute"
	sdk "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/contrib/otelgate"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A rig is one Metrics on a real SDK, which the test collects from by hand.
type rig struct {
	*otelgate.Metrics
	provider *sdk.MeterProvider
	reader   *sdk.ManualReader
}

func newRig(opts ...otelgate.Option) rig {
	r := rig{reader: sdk.NewManualReader()}
	r.provider = sdk.NewMeterProvider(sdk.WithReader(r.reader))
	r.Metrics = must(otelgate.New("test", append(opts, otelgate.WithMeterProvider(r.provider))...))
	return r
}

func (r rig) collect(t *testing.T) []metricdata.Metrics {
	t.Helper()
	var data metricdata.ResourceMetrics
	if err := r.reader.Collect(t.Context(), &data); err != nil {
		t.Fatal(err)
	}
	var all []metricdata.Metrics
	for _, scope := range data.ScopeMetrics {
		all = append(all, scope.Metrics...)
	}
	return all
}

// series maps a metric's name, less "permitgate.", and any attributes other
// than the rig's name to a value. A histogram gives a count and a sum.
type series map[string]float64

// read splits a collection into the watched levels and the recorded events. It
// leaves out the counters that are still at 0.
func (r rig) read(t *testing.T) (levels, events series) {
	t.Helper()
	levels, events = series{}, series{}
	for _, m := range r.collect(t) {
		switch data := m.Data.(type) {
		case metricdata.Sum[int64]:
			for _, point := range data.DataPoints {
				if !data.IsMonotonic {
					levels[key(m.Name, point.Attributes)] = float64(point.Value)
				} else if point.Value != 0 {
					events[key(m.Name, point.Attributes)] = float64(point.Value)
				}
			}
		case metricdata.Gauge[int64]:
			for _, point := range data.DataPoints {
				levels[key(m.Name, point.Attributes)] = float64(point.Value)
			}
		case metricdata.Histogram[float64]:
			for _, point := range data.DataPoints {
				events[key(m.Name, point.Attributes)+" count"] = float64(point.Count)
				events[key(m.Name, point.Attributes)+" sum"] = point.Sum
			}
		default:
			t.Fatalf("%s is a %T", m.Name, data)
		}
	}
	return levels, events
}

func key(name string, attributes attribute.Set) string {
	full := name + " " + attributes.Encoded(attribute.DefaultEncoder())
	return shorten.Replace(full)
}

var shorten = strings.NewReplacer(
	" permitgate.name=test,permitgate.outcome=", " ", " permitgate.name=test", "", "permitgate.", "")

func (r rig) wantLevels(t *testing.T, want series) {
	t.Helper()
	if got, _ := r.read(t); !maps.Equal(got, want) {
		t.Errorf("levels:\n got %v\nwant %v", got, want)
	}
}

// wantNonzeroLevels is like wantLevels, but leaves out the levels that are 0.
func (r rig) wantNonzeroLevels(t *testing.T, want series) {
	t.Helper()
	got, _ := r.read(t)
	maps.DeleteFunc(got, func(_ string, value float64) bool { return value == 0 })
	if !maps.Equal(got, want) {
		t.Errorf("levels:\n got %v\nwant %v", got, want)
	}
}

// wantOutcomes checks the counter alone.
func (r rig) wantOutcomes(t *testing.T, want series) {
	t.Helper()
	_, events := r.read(t)
	got := series{}
	for k, v := range events {
		if outcome, ok := strings.CutPrefix(k, "acquires "); ok {
			got[outcome] = v
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("outcomes:\n got %v\nwant %v", got, want)
	}
}

func (r rig) wantEvents(t *testing.T, want series) {
	t.Helper()
	if _, got := r.read(t); !maps.Equal(got, want) {
		t.Errorf("events:\n got %v\nwant %v", got, want)
	}
}

// start runs a call until it returns or waits, inside a synctest bubble.
func start[P any](ctx context.Context, call func(context.Context) (P, error)) {
	go func() { _, _ = call(ctx) }()
	synctest.Wait()
}
