package bank_test

import (
	"strings"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/metric/metricdata/metricdatatest"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
)

func (f *fixture) wantInvalid(config bank.Config, cause string) {
	f.Helper()
	_, err := f.tryOpen(f.Context(), config)
	f.wantError(err, permitgate.ErrInvalidConfig)
	if !strings.Contains(err.Error(), cause) {
		f.Errorf("%q does not say %q", err, cause)
	}
}

func TestABadConfigurationIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	f, other := newFixture(t), newFixture(t)
	for cause, config := range map[string]bank.Config{
		permitgate.CodeLimitExceeded: {Cap: "0"},
		`got "2.5"`:                  {Cap: "2.5"},
		`got "a:b"`:                  {Name: "a:b"},
		`got "a\x00"`:                {Name: "a\x00"},
		"1 to 40 bytes":              {Name: strings.Repeat("n", 41)},
		"at least 0, got -1":         {Reserved: -1},
	} {
		f.wantInvalid(config, cause)
	}
	f.wantInvalid(bank.Config{Databases: bank.Databases{f.dbs[1], f.dbs[0]}}, "not created as database 0")
	f.wantInvalid(bank.Config{Databases: bank.Databases{f.dbs[0], f.dbs[0]}}, "not created as database 1")
	f.wantInvalid(bank.Config{Databases: bank.Databases{f.dbs[0], other.dbs[1]}}, "not created as database 1")
}

func TestTwoDatabasesInOneClusterShareItsLimit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.wantInvalid(bank.Config{}, "cap 256 x participants 2 + reserved 0 exceeds max_prepared_transactions = 100 "+
		"in the cluster of database 0, where the largest cap that fits is 50")
	f.wantInvalid(bank.Config{Cap: "51"}, "fits is 50")
	f.wantInvalid(bank.Config{Cap: "9223372036854775807"}, "fits is 50")
	f.wantInvalid(bank.Config{Cap: "50", Reserved: 1}, "fits is 49")
	f.wantInvalid(bank.Config{Cap: "1", Reserved: 1000}, "fits is 0")
	f.openWith(bank.Config{Cap: " 30\n", Reserved: 40})
}

func TestTwoClustersEachHaveTheirOwnLimitAndTheLargestCapIsUsable(t *testing.T) {
	f := newFixtureOn(t, large(t), small(t))
	f.wantInvalid(bank.Config{Cap: "5"}, "cap 5 x participants 1 + reserved 0 exceeds max_prepared_transactions = 4 in the cluster of database 1")
	c := f.open(4, at("before commit 1", drop))
	f.transfer(c, 0, 1, 2, 3)
	f.wantHeld(c, 4, 0, 4)
	f.wantError(c.Transfer(t.Context(), numbered(4)), permitgate.ErrOverloaded)
}

func TestTheDecisionIsFlushedWhateverTheServersDefault(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	pgtest.Exec(t, f.admin[0], `alter database `+f.dbs[0].ConnConfig.Database+` set synchronous_commit = off`)
	var setting string
	f.transfer(f.open(1, at("before decide 0", func(s *step) {
		pgtest.Must(t, s.conn.QueryRow(untapped, `show synchronous_commit`).Scan(&setting))
	})), 0)
	if setting != "on" {
		t.Errorf("synchronous_commit is %q", setting)
	}
}

func TestTheGaugeFollowsTheOutstandingTransactionsUntilClose(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	reader := sdkmetric.NewManualReader()
	collect := func() []metricdata.ScopeMetrics {
		var collected metricdata.ResourceMetrics
		pgtest.Must(t, reader.Collect(t.Context(), &collected))
		return collected.ScopeMetrics
	}
	wantGauge := func(n int64) {
		t.Helper()
		got := collect()[0].Metrics[0]
		metricdatatest.AssertEqual(t, metricdata.Metrics{
			Name: "twopc.transaction.outstanding", Unit: "{transaction}", Description: got.Description,
			Data: metricdata.Gauge[int64]{DataPoints: []metricdata.DataPoint[int64]{
				{Attributes: attribute.NewSet(attribute.String("twopc.coordinator.name", "test")), Value: n},
			}},
		}, got, metricdatatest.IgnoreTimestamp())
	}

	f.leave(bank.Config{Cap: "1"}, numbered(0))
	var second outage
	c := f.openWith(bank.Config{Cap: "3", Meters: sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))},
		at("before commit 1", second.drop))
	wantGauge(1)
	f.transfer(c, 1)
	wantGauge(2)
	second.over.Store(true)
	f.awaitIdle(c)
	wantGauge(0)
	c.Close()
	if got := collect(); len(got) != 0 {
		t.Errorf("a closed coordinator still reports %+v", got)
	}
}
