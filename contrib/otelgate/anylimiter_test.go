package otelgate_test

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/otelgate"
	"github.com/permitgate/permitgate/telemetry"
)

// own is a limiter of the user's.
type own struct{ levels permitgate.Levels }

func (o *own) Levels() permitgate.Levels { return o.levels }

func TestWatchReportsAnyLimiterAndOnlyTheLatestReasonForItsLimit(t *testing.T) {
	r, limiter := newRig(), &own{permitgate.Levels{Capacity: 1, Active: 2, Withheld: 3, Lent: 4, Pending: 5, QueueCapacity: 6, Partitions: 7}}
	must(r.Watch(limiter))
	r.wantLevels(t, series{"capacity": 1, "active": 2, "withheld": 3, "lent": 4, "pending": 5, "queue.capacity": 6, "partition.count": 7})

	for given, shown := range map[string]string{"probe": "probe", "overload": "overload", "\xff": "\uFFFD"} {
		limiter.levels = permitgate.Levels{Capacity: 9, QueueCapacity: permitgate.Unbounded, Reason: given}
		r.wantLevels(t, series{
			"capacity": 9, "capacity.reason,reason=" + shown: 1, "active": 0, "withheld": 0, "lent": 0, "pending": 0, "partition.count": 0,
		})
	}
}

func TestASharedLimitIsAGaugeSoThatReplicasDoNotAddItUp(t *testing.T) {
	r := newRig()
	must(r.Watch(&own{permitgate.Levels{SharedLimit: 30}}))
	if !slices.ContainsFunc(r.collect(t), func(m metricdata.Metrics) bool {
		_, gauge := m.Data.(metricdata.Gauge[int64])
		return gauge && m.Name == "permitgate.shared.limit"
	}) {
		t.Errorf("got %v", r.collect(t))
	}
}

func TestWatchGivesABulkheadsQueueACapacity(t *testing.T) {
	r := newRig()
	must(r.Watch(must(bulkhead.New(1, 3, bulkhead.WithQueueCapacity(5)))))
	r.wantLevels(t, series{"capacity": 3, "active": 0, "withheld": 0, "lent": 0, "pending": 0, "queue.capacity": 5, "partition.count": 1})
}

func TestAKeysLimitAndSheddingAreToldFromOtherRefusals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		b := must(bulkhead.NewKeyed(1, bulkhead.WithTotal(1), bulkhead.WithQueueCapacity(0), bulkhead.WithObserver(r.Observer())))
		for _, key := range []string{"a", "a", "b"} {
			_, _ = b.Enter(t.Context(), permitgate.Request{Key: key})
		}
		r.Observer().OnRefuse(permitgate.RefuseEvent{Err: permitgate.ErrShed})
		r.wantOutcomes(t, series{"admitted": 1, "key_limit": 1, "queue_full": 1, "shed": 1})
	})
}

func TestALimiterWithNoObserverIsCountedThroughObserve(t *testing.T) {
	r := newRig()
	limiter := must(telemetry.Observe(must(permitgate.NewCap(1)), r.Observer()))
	for range 2 {
		_, _ = limiter.Enter(context.Background(), permitgate.Request{})
	}
	r.wantOutcomes(t, series{"admitted": 1, "limit_exceeded": 1})
}

func TestWatchTakesOneLimiterAtATimeAndNoNilOne(t *testing.T) {
	r := newRig()
	wantRefused := func(limiter permitgate.Leveler, cause string) {
		t.Helper()
		if _, err := r.Watch(limiter); !errors.Is(err, permitgate.ErrInvalidConfig) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	wantRefused(nil, "nil")
	wantRefused((*permitgate.Gate)(nil), "nil *permitgate.Gate")

	bounded, unbounded := must(permitgate.New(1, permitgate.WithQueueCapacity(5))), must(permitgate.New(2))
	first := must(r.Watch(bounded))
	wantRefused(unbounded, "already")
	_ = first.Unregister()
	must(r.Watch(unbounded))
	_ = first.Unregister()
	wantRefused(bounded, "already")
	r.wantLevels(t, series{"capacity": 2, "active": 0, "withheld": 0, "lent": 0, "pending": 0, "partition.count": 0})
}

// The SDK merges all but the first 1,999 series of an instrument into one with no name.
func TestEachOfManyLimitersKeepsItsNameOnTheSDKsDefaults(t *testing.T) {
	const limiters = 300
	r := newRig()
	for i := range limiters {
		m := must(otelgate.New(fmt.Sprint(i), otelgate.WithMeterProvider(r.provider)))
		m.Observer().OnRefuse(permitgate.RefuseEvent{Err: permitgate.ErrQueueFull})
	}
	_, events := r.read(t)
	for i := range limiters {
		if name := fmt.Sprintf("acquires name=%d,outcome=queue_full", i); events[name] != 1 {
			t.Fatalf("%s is %v", name, events[name])
		}
	}
}

func TestUsersInheritNothingOfPrometheus(t *testing.T) {
	if graph := string(must(exec.CommandContext(t.Context(), "go", "mod", "graph").Output())); strings.Contains(graph, "prometheus") {
		t.Errorf("the module requires:\n%s", graph)
	}
}
