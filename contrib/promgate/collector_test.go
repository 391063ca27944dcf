package promgate_test

import (
	"errors"
	"maps"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/contrib/promgate"
)

func withEveryMetric() rig {
	r := newRig(promgate.WithMostRefused(1))
	check(r.Watch(&own{permitgate.Levels{SharedLimit: 1, Reason: "probe", DryRun: true}}))
	r.Observer().OnRefuse(permitgate.RefuseEvent{Key: "a", Route: "b", Err: permitgate.ErrShed})
	return r
}

func TestEveryMetricIsCleanUnderPromlint(t *testing.T) {
	r := withEveryMetric()
	if families := must(r.registry.Gather()); len(families) != 16 {
		t.Errorf("only %d metrics are linted", len(families))
	}
	for _, problem := range must(testutil.GatherAndLint(r.registry)) {
		t.Error(problem)
	}
}

// otelgate is tested against the same table, so one set of queries serves both.
func TestTheMetricsHaveTheNamesAndTypesInTheGuide(t *testing.T) {
	want := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(permitgate_\\w+)` \\| (\\w+)").FindAllStringSubmatch(guide(), -1) {
		want[row[1]] = row[2]
	}
	r := withEveryMetric()
	got := map[string]string{}
	for _, family := range must(r.registry.Gather()) {
		got[family.GetName()] = strings.ToLower(family.GetType().String())
	}
	if !maps.Equal(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func TestEachScrapeReadsTheLevelsAndOnlyTheLatestReason(t *testing.T) {
	r, limiter := newRig(), &own{permitgate.Levels{
		Capacity: 1, Active: 2, Withheld: 3, Lent: 4, SharedLimit: 5, Pending: 6, QueueCapacity: 7, Partitions: 8,
	}}
	r.want(t, "", series{})
	check(r.Watch(limiter))
	r.want(t, "", series{
		"capacity": "1", "active": "2", "withheld": "3", "lent": "4", "shared_limit": "5", "pending": "6", "queue_capacity": "7", "partitions": "8",
	})
	for given, shown := range map[string]string{"probe": "probe", "overload": "overload", "\xff": "\uFFFD"} {
		limiter.levels = permitgate.Levels{Capacity: 9, QueueCapacity: permitgate.Unbounded, Reason: given}
		r.want(t, "", series{"capacity": "9", "capacity_reason " + shown: "1"})
	}
}

func TestAGatesQueueAndItsMovingCapacityShow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, gate := newRig(), must(permitgate.New(2, permitgate.WithQueueCapacity(7)))
		check(r.Watch(gate))
		for range 3 {
			go func() { _, _ = gate.Acquire(t.Context()) }()
		}
		synctest.Wait()
		r.want(t, "", series{"capacity": "2", "active": "2", "pending": "1", "queue_capacity": "7"})
		check(gate.Resize(9))
		r.want(t, "", series{"capacity": "9", "active": "3", "queue_capacity": "7"})
	})
}

func TestASelfTuningLimitShowsWithWhyItLastMoved(t *testing.T) {
	r, limiter := newRig(), must(adaptive.New(adaptive.WithInitialLimit(7)))
	check(r.Watch(limiter))
	r.want(t, "^capacity", series{"capacity": "7", "capacity_reason initial": "1"})
}

func TestLimitersShareARegistryUnlessTheyShareAName(t *testing.T) {
	r := newRig()
	check(r.Watch(&own{permitgate.Levels{Capacity: 1}}))
	odd := must(promgate.New("a\"} 1\nb", promgate.WithKeyLabel(strings.ToLower)))
	check(odd.Watch(&own{permitgate.Levels{Capacity: 2}}))
	check(r.registry.Register(odd))
	if got := scrape(t, r.registry); got[`permitgate_capacity{permitgate_name="a\"} 1\nb"}`] != "2" || got[`permitgate_capacity{permitgate_name="test"}`] != "1" {
		t.Errorf("got %v", got)
	}
	if err := r.registry.Register(must(promgate.New("test"))); !errors.As(err, new(prometheus.AlreadyRegisteredError)) {
		t.Errorf("a second collector of one name gave %v", err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	idle, watching := newRig(), newRig()
	check(watching.Watch(&own{permitgate.Levels{Capacity: 1}}))
	chain := permitgate.Chain(must(permitgate.New(1)), must(permitgate.New(2)))
	for want, err := range map[string]error{
		`not empty, got ""`:              errorOf(promgate.New("")),
		`not empty, got "\xff"`:          errorOf(promgate.New("\xff")),
		"option 1 of 1 is nil":           errorOf(promgate.New("a", nil)),
		"WithKeyLabel was given nil":     errorOf(promgate.New("a", promgate.WithKeyLabel(nil))),
		"from 1 to 100, got 0":           errorOf(promgate.New("a", promgate.WithMostRefused(0))),
		"from 1 to 100, got 101":         errorOf(promgate.New("a", promgate.WithMostRefused(101))),
		"nil limiter (<nil>)":            idle.Watch(nil),
		"nil limiter (*permitgate.Gate)": idle.Watch((*permitgate.Gate)(nil)),
		"each of the chain's limiters":   idle.Watch(permitgate.DryRun(chain)),
		"watches a limiter already":      watching.Watch(&own{permitgate.Levels{Capacity: 2}}),
	} {
		if !errors.Is(err, permitgate.ErrInvalidConfig) || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	watching.want(t, "", series{"capacity": "1"})
	check(idle.Watch(&own{}))
}

func TestUsersInheritNothingOfOpenTelemetry(t *testing.T) {
	if graph := string(must(exec.CommandContext(t.Context(), "go", "mod", "graph").Output())); strings.Contains(graph, "opentelemetry") {
		t.Errorf("the module requires:\n%s", graph)
	}
}
