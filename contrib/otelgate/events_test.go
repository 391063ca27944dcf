package otelgate_test

import (
	"context"
	"errors"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/telemetry"
	"github.com/permitgate/permitgate/twopc"
)

func TestWaitsAndHoldsAreRecordedInSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig()
		g := must(permitgate.New(2, permitgate.WithMaxWait(time.Second), permitgate.WithObserver(r.Observer())))
		holder := must(g.AcquireN(t.Context(), 2))
		time.AfterFunc(1250*time.Millisecond, holder.Release)
		_, _ = g.Acquire(t.Context())
		must(g.Acquire(t.Context()))
		synctest.Wait()

		r.wantEvents(t, series{
			"acquires admitted": 2, "wait.duration admitted count": 2, "wait.duration admitted sum": 0.25,
			"acquires wait_timeout": 1, "wait.duration wait_timeout count": 1, "wait.duration wait_timeout sum": 1,
			"hold.duration count": 1, "hold.duration sum": 1.25,
		})
	})
}

func TestEveryRefusalOfAGateHasAnOutcomeOfItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx := newRig(), t.Context()
		g := must(permitgate.New(1, permitgate.WithQueueCapacity(1), permitgate.WithObserver(r.Observer())))
		must(g.TryAcquire())
		for weight := range int64(3) {
			_, _ = g.TryAcquireN(weight)
		}

		hurried, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, _ = g.Acquire(hurried)
		ended, cancel := context.WithCancel(ctx)
		cancel()
		_, _ = g.Acquire(ended)

		start(ctx, g.Acquire)
		_, _ = g.Acquire(ctx)
		if err := g.Reset(permitgate.WithReason(permitgate.ErrUnavailable)); err != nil {
			t.Fatal(err)
		}
		g.Close()
		start(ctx, g.Acquire)

		r.wantOutcomes(t, series{
			"admitted": 1, "invalid_weight": 1, "unavailable": 1, "too_heavy": 1, "deadline_exceeded": 1,
			"canceled": 1, "queue_full": 1, "reset": 1, "closed": 1,
		})
	})
}

func TestKeysIDsAndErrorTextsAddNoSeries(t *testing.T) {
	r := newRig()
	keyed := must(bulkhead.NewKeyed(1, bulkhead.WithMaxKeys(1), bulkhead.WithObserver(r.Observer())))
	budget := must(twopc.New(1, twopc.WithObserver(r.Observer())))
	for _, text := range []string{"a", "a", "b", "c"} {
		_, _ = keyed.TryAcquire(text)
		_ = budget.Admit(text)
		r.Observer().OnRefuse(permitgate.RefuseEvent{Err: errors.New(text)})
	}
	r.wantOutcomes(t, series{
		"admitted": 2, "key_limit": 1, "too_many_keys": 2, "duplicate_id": 1, "limit_exceeded": 2, "other": 4,
	})
}

func TestACapsOutcomeIsItsAdmissionAndNotWhatTheWorkReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newRig(), must(permitgate.NewCap(1))
		limiter := must(telemetry.Observe(c, r.Observer()))
		failure := errors.New("the work failed")
		err := permitgate.Run(t.Context(), limiter, permitgate.Request{}, func(ctx context.Context) error {
			time.Sleep(2 * time.Second)
			if _, err := limiter.Enter(ctx, permitgate.Request{}); !errors.Is(err, permitgate.ErrLimitExceeded) {
				t.Errorf("a full cap gave %v", err)
			}
			return failure
		})
		if err != failure || c.Snapshot() != 0 {
			t.Errorf("got %v, with %d slots taken", err, c.Snapshot())
		}
		r.wantEvents(t, series{
			"acquires admitted": 1, "wait.duration admitted count": 1, "wait.duration admitted sum": 0,
			"acquires limit_exceeded": 1, "wait.duration limit_exceeded count": 1, "wait.duration limit_exceeded sum": 0,
			"hold.duration count": 1, "hold.duration sum": 2,
		})
	})
}

func TestACapsSlotIsReleasedAndItsHoldRecordedWhenTheWorkPanics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, c := newRig(), must(permitgate.NewCap(1))
		defer func() {
			if got := recover(); got != "work" || c.Snapshot() != 0 {
				t.Errorf("recovered %v, with %d slots taken", got, c.Snapshot())
			}
			r.wantEvents(t, series{
				"acquires admitted": 1, "wait.duration admitted count": 1, "wait.duration admitted sum": 0,
				"hold.duration count": 1, "hold.duration sum": 0,
			})
		}()
		_ = permitgate.Run(t.Context(), must(telemetry.Observe(c, r.Observer())), permitgate.Request{}, func(context.Context) error { panic("work") })
	})
}

func TestEveryOutcomeStartsAtZeroThoughNothingIsWatched(t *testing.T) {
	want := series{}
	for _, outcome := range telemetry.Outcomes() {
		want["acquires "+outcome] = 0
	}
	got := series{}
	for _, m := range newRig().collect(t) {
		for _, point := range m.Data.(metricdata.Sum[int64]).DataPoints {
			got[key(m.Name, point.Attributes)] = float64(point.Value)
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

func TestRecordingDoesNotAllocate(t *testing.T) {
	g := must(permitgate.New(1, permitgate.WithObserver(newRig().Observer())))
	allocs := testing.AllocsPerRun(100, func() {
		admitted, _ := g.TryAcquire()
		_, _ = g.TryAcquire()
		admitted.Release()
	})
	if allocs != 0 {
		t.Errorf("got %v allocations", allocs)
	}
}
