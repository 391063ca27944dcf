package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/refusal"
)

// Observe returns a limiter that admits as l does, and tells o of each call made
// through it, under the rules of [permitgate.Observer]. An event's Wait is the time that
// l's Enter took, even if there was room at once.
//
// The result passes on Learns, Screen, MaxWait and a permit's Shrink. It has no levels, so
// give l itself to a metrics package's Watch. Each admission costs one allocation, so prefer
// a limiter's WithObserver option where it has one.
//
// A nil limiter gives an error that matches [permitgate.ErrInvalidConfig].
func Observe(l permitgate.Limiter, o permitgate.Observer) (permitgate.Limiter, error) {
	if v := reflect.ValueOf(l); l == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, fmt.Errorf("%w: telemetry: cannot observe a nil limiter (%T)", permitgate.ErrInvalidConfig, l)
	}
	return &observed{l, o}, nil
}

type observed struct {
	inner    permitgate.Limiter
	observer permitgate.Observer
}

func (o *observed) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	start := time.Now()
	grant, err := o.inner.Enter(ctx, r)
	wait := time.Since(start)
	if err != nil {
		o.refused(ctx, r, wait, err)
		return permitgate.Grant{}, err
	}

	r.Weight = cmp.Or(r.Weight, 1)
	h := &hold{observed: o, admitted: start.Add(wait)}
	grant.MoveTo(&h.Permit)
	reported := false
	defer func() {
		if !reported { // the observer panicked, and the caller will never have the grant
			h.Finish(r, 0, permitgate.ErrNoResult)
		}
	}()
	tell(o.observer.OnAdmit, permitgate.AdmitEvent{Weight: r.Weight, Wait: wait, Key: r.Key, Priority: r.Priority})
	reported = true
	return permitgate.Grant{Context: grant.Context, Owner: h, Request: r}, nil
}

// A hold owns one observed grant. Its Shrink is the permit's.
type hold struct {
	permitgate.Permit
	observed *observed
	admitted time.Time
}

func (h *hold) Finish(r permitgate.Request, _ int64, result error) {
	h.Permit.Finish(result)
	tell(h.observed.observer.OnRelease, permitgate.ReleaseEvent{Weight: r.Weight, Hold: time.Since(h.admitted), Key: r.Key, Priority: r.Priority})
}

func (o *observed) Unwrap() []permitgate.Limiter { return []permitgate.Limiter{o.inner} }

func (o *observed) Learns() bool {
	learner, ok := o.inner.(permitgate.Learner)
	return ok && learner.Learns()
}

func (o *observed) MaxWait() time.Duration {
	if bounded, ok := o.inner.(interface{ MaxWait() time.Duration }); ok {
		return bounded.MaxWait()
	}
	return 0
}

func (o *observed) Screen(r permitgate.Request) error {
	screener, ok := o.inner.(permitgate.Screener)
	if !ok {
		return nil
	}
	err := screener.Screen(r)
	if err != nil {
		o.refused(context.Background(), r, 0, err)
	}
	return err
}

func (o *observed) refused(ctx context.Context, r permitgate.Request, wait time.Duration, err error) {
	tell(o.observer.OnRefuse, permitgate.RefuseEvent{
		Weight: cmp.Or(r.Weight, 1), Wait: wait, Err: refusal.Observed(ctx, err),
		Key: r.Key, Priority: r.Priority, Route: r.Route, DryRun: refusal.InDryRun(ctx),
	})
}

func tell[Event any](observer func(Event), e Event) {
	if observer != nil {
		observer(e)
	}
}
