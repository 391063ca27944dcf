package otelgate_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/otelgate"
)

func errorOf[T any](_ T, err error) error { return err }

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	r := newRig()
	for want, err := range map[string]error{
		`not empty, got ""`:               errorOf(otelgate.New("")),
		`not empty, got "\xff"`:           errorOf(otelgate.New("\xff")),
		"option 1 of 1 is nil":            errorOf(otelgate.New("a", nil)),
		"WithMeterProvider was given nil": errorOf(otelgate.New("a", otelgate.WithMeterProvider(nil))),
		"nil *permitgate.Gate":            errorOf(r.WatchGate(nil)),
		"nil *permitgate.Cap":             errorOf(r.WatchCap(nil)),
		"nil *twopc.Budget":               errorOf(r.WatchBudget(nil)),
		"nil *bulkhead.Bulkhead":          errorOf(r.WatchBulkhead(nil)),
		"nil *backpressure.Gate":          errorOf(r.WatchBackpressure(nil)),
	} {
		if !errors.Is(err, permitgate.ErrInvalidConfig) || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestExtraAttributesAreOnEverySeriesAndCannotReplaceTheName(t *testing.T) {
	r := newRig(otelgate.WithAttributes(attribute.String("zone", "a"), attribute.String("permitgate.name", "other")))
	c := must(permitgate.NewCap(2))
	must(r.WatchCap(c))
	_ = r.DoCap(c, func() error { return nil })
	r.wantLevels(t, series{"capacity,zone=a": 2, "active,zone=a": 0})
	r.wantOutcomes(t, series{"admitted,zone=a": 1})
}

func TestTheGlobalProviderIsTheDefault(t *testing.T) {
	r := newRig()
	otel.SetMeterProvider(r.provider)
	defer otel.SetMeterProvider(noop.NewMeterProvider())
	must(must(otelgate.New("test")).WatchCap(must(permitgate.NewCap(2))))
	r.wantLevels(t, series{"capacity": 2, "active": 0})
}

func TestCountersStartAtZeroThoughTheGlobalProviderIsSetLate(t *testing.T) {
	// Only a process's first provider takes over the instruments made before it.
	if os.Getenv("OTELGATE_FRESH_PROCESS") == "" {
		t.Setenv("OTELGATE_FRESH_PROCESS", "1")
		if out, err := exec.CommandContext(t.Context(), must(os.Executable()), "-test.run=^"+t.Name()+"$").CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	must(must(otelgate.New("late")).WatchCap(must(permitgate.NewCap(1))))
	r := newRig()
	otel.SetMeterProvider(r.provider)
	started := map[string]int{}
	for _, m := range r.collect(t) {
		if m.Name == "permitgate.acquires" {
			for _, point := range m.Data.(metricdata.Sum[int64]).DataPoints {
				name, _ := point.Attributes.Value("permitgate.name")
				started[name.AsString()]++
			}
		}
	}
	if started["late"] == 0 || started["late"] != started["test"] {
		t.Errorf("got these numbers of series: %v", started)
	}
}

var errNoHistograms = errors.New("no histograms here")

type (
	grudgingProvider struct{ noop.MeterProvider }
	grudgingMeter    struct{ noop.Meter }
)

func (grudgingProvider) Meter(string, ...metric.MeterOption) metric.Meter { return grudgingMeter{} }

func (grudgingMeter) Float64Histogram(string, ...metric.Float64HistogramOption) (metric.Float64Histogram, error) {
	return nil, errNoHistograms
}

func TestAnInstrumentThatTheProviderRefusesIsAnError(t *testing.T) {
	if _, err := otelgate.New("a", otelgate.WithMeterProvider(grudgingProvider{})); !errors.Is(err, errNoHistograms) {
		t.Errorf("got %v", err)
	}
}
