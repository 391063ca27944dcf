package telemetry_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/telemetry"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// recorder returns an observer that adds each event to a list.
func recorder(events *[]any) permitgate.Observer {
	return permitgate.Observer{
		OnAdmit:   func(e permitgate.AdmitEvent) { *events = append(*events, e) },
		OnRefuse:  func(e permitgate.RefuseEvent) { *events = append(*events, e) },
		OnRelease: func(e permitgate.ReleaseEvent) { *events = append(*events, e) },
	}
}

func TestAnObservedLimiterGivesTheEventsThatAGateGivesOfItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var own, got []any
		gate := must(permitgate.New(2, permitgate.WithMaxWait(2*time.Second), permitgate.WithObserver(recorder(&own))))
		limiter := must(telemetry.Observe(gate, recorder(&got)))

		holder := must(limiter.Enter(t.Context(), permitgate.Request{Weight: 2, Key: "a"}))
		_, _ = limiter.Enter(t.Context(), permitgate.Request{Key: "b", Priority: permitgate.PriorityLow})
		_ = limiter.(permitgate.Screener).Screen(permitgate.Request{Weight: 3})
		_ = limiter.(permitgate.Screener).Screen(permitgate.Request{})
		holder.Finish(nil)

		time.AfterFunc(time.Second, func() { _ = gate.Resize(3) })
		must(gate.TryAcquireN(2))
		own = own[:len(own)-1] // that call went round the wrapper
		waiter := must(limiter.Enter(t.Context(), permitgate.Request{Key: "c", Priority: permitgate.PriorityHigh}))
		time.Sleep(time.Minute)
		waiter.Finish(nil)

		if len(got) != 6 || !slices.Equal(got, own) {
			t.Errorf("\n got %v\nwant %v", got, own)
		}
	})
}

// A pupil is a limiter that learns, and has work run under a context of its own.
type pupil struct {
	work    context.Context
	results []error
}

func (p *pupil) Learns() bool { return true }

func (p *pupil) Enter(context.Context, permitgate.Request) (permitgate.Grant, error) {
	return permitgate.Grant{Context: p.work, Owner: permitgate.OwnerFunc(func(result error) { p.results = append(p.results, result) })}, nil
}

func TestObservingHidesNothingOfALimiterAndAddsNothing(t *testing.T) {
	inner, failure := &pupil{work: context.WithoutCancel(t.Context())}, errors.New("the work failed")
	limiter := must(telemetry.Observe(inner, permitgate.Observer{}))
	grant := must(limiter.Enter(t.Context(), permitgate.Request{}))
	grant.Finish(failure)
	if grant.Context != inner.work || !slices.Equal(inner.results, []error{failure}) {
		t.Errorf("got the context %v and the results %v", grant.Context, inner.results)
	}
	if !limiter.(permitgate.Learner).Learns() {
		t.Error("it does not learn")
	}
	if err := limiter.(permitgate.Screener).Screen(permitgate.Request{}); err != nil {
		t.Errorf("a limiter with no screen refused: %v", err)
	}
	if must(telemetry.Observe(must(permitgate.NewCap(1)), permitgate.Observer{})).(permitgate.Learner).Learns() {
		t.Error("a cap learns")
	}
}

func TestAnObserverThatPanicsLeaksNoUnits(t *testing.T) {
	for name, observer := range map[string]permitgate.Observer{
		"OnAdmit":   {OnAdmit: func(permitgate.AdmitEvent) { panic("observer") }},
		"OnRelease": {OnRelease: func(permitgate.ReleaseEvent) { panic("observer") }},
	} {
		t.Run(name, func(t *testing.T) {
			slots := must(permitgate.NewCap(1))
			defer func() {
				if got := recover(); got != "observer" || slots.Snapshot() != 0 {
					t.Errorf("recovered %v, with %d slots taken", got, slots.Snapshot())
				}
			}()
			grant := must(must(telemetry.Observe(slots, observer)).Enter(t.Context(), permitgate.Request{}))
			grant.Finish(nil)
		})
	}
}

func TestAnAdmissionThatAPanicUndoesIsReportedAsReleasedAndTeachesNothing(t *testing.T) {
	var events []any
	inner, observer := &pupil{work: t.Context()}, recorder(&events)
	observer.OnAdmit = func(permitgate.AdmitEvent) { panic("observer") }
	defer func() {
		if got := recover(); got != "observer" || len(events) != 1 || !slices.Equal(inner.results, []error{permitgate.ErrNoResult}) {
			t.Errorf("recovered %v, with the events %v and the results %v", got, events, inner.results)
		}
	}()
	_, _ = must(telemetry.Observe(inner, observer)).Enter(t.Context(), permitgate.Request{})
}

func TestANilLimiterIsRefused(t *testing.T) {
	for _, limiter := range []permitgate.Limiter{nil, (*permitgate.Cap)(nil)} {
		if _, err := telemetry.Observe(limiter, permitgate.Observer{}); !errors.Is(err, permitgate.ErrInvalidConfig) {
			t.Errorf("%T: got %v", limiter, err)
		}
	}
}

func TestAnAdmissionCostsOneAllocation(t *testing.T) {
	limiter := must(telemetry.Observe(must(permitgate.NewCap(1)), permitgate.Observer{}))
	if allocs := testing.AllocsPerRun(100, func() {
		grant := must(limiter.Enter(t.Context(), permitgate.Request{}))
		grant.Finish(nil)
	}); allocs > 1 {
		t.Errorf("got %v allocations", allocs)
	}
}
