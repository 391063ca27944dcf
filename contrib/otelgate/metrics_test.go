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
	"github.com/permitgate/permitgate/telemetry"
)

func errorOf[T any](_ T, err error) error { return err }

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	for want, err := range map[string]error{
		`not empty, got ""`:               errorOf(otelgate.New("")),
		`not empty, got "\xff"`:           errorOf(otelgate.New("\xff")),
		"option 1 of 1 is nil":            errorOf(otelgate.New("a", nil)),
		"WithMeterProvider was given nil": errorOf(otelgate.New("a", otelgate.WithMeterProvider(nil))),
		"from 1 to 100, got 0":            errorOf(otelgate.New("a", otelgate.WithMostRefused(0))),
		"from 1 to 100, got 101":          errorOf(otelgate.New("a", otelgate.WithMostRefused(101))),
	} {
		if !errors.Is(err, permitgate.ErrInvalidConfig) || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnAttributeThatIsNotUTF8IsRefusedByName(t *testing.T) {
	for _, garbled := range []attribute.KeyValue{
		attribute.String("zone", "\xff"), attribute.Int("zone\xff", 1), attribute.StringSlice("zone", []string{"a", "\xff"}),
		attribute.Slice("zone", attribute.StringValue("\xff")), attribute.Map("zone", attribute.Bool("\xff", true)),
	} {
		_, err := otelgate.New("a", otelgate.WithAttributes(attribute.String("city", "Zürich"), garbled))
		if !errors.Is(err, permitgate.ErrInvalidConfig) || !strings.Contains(err.Error(), `UTF-8, and the attribute "zone`) {
			t.Errorf("%v: got %v", garbled, err)
		}
	}
}

func TestExtraAttributesAreOnEverySeriesAndCannotReplaceTheName(t *testing.T) {
	r := newRig(otelgate.WithAttributes(attribute.String("zone", "a"), attribute.String("permitgate.name", "other")))
	g := must(permitgate.New(2, permitgate.WithObserver(r.Observer())))
	must(r.Watch(g))
	must(g.TryAcquire())
	r.wantLevels(t, series{
		"capacity,zone=a": 2, "active,zone=a": 1, "withheld,zone=a": 0, "lent,zone=a": 0, "pending,zone=a": 0, "partition.count,zone=a": 0,
	})
	r.wantOutcomes(t, series{"admitted,zone=a": 1})
}

func TestTheGlobalProviderIsTheDefault(t *testing.T) {
	r := newRig()
	otel.SetMeterProvider(r.provider)
	defer otel.SetMeterProvider(noop.NewMeterProvider())
	must(must(otelgate.New("test")).Watch(must(permitgate.NewCap(2))))
	r.wantNonzeroLevels(t, series{"capacity": 2})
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
	must(must(otelgate.New("late")).Watch(must(permitgate.NewCap(1))))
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
	if started["late"] != len(telemetry.Outcomes()) {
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
