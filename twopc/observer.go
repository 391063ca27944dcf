package twopc

import (
	"time"

	"github.com/permitgate/permitgate"
)

// An Option configures a budget in [New].
type Option func(*config)

type config struct {
	observers observers
}

// WithObserver adds an observer. Several are called in the order given.
//
// Every event has a Weight of 1, and a Wait of 0. An adoption is reported as an
// admission, so admissions less releases is the number of slots taken. Hold is
// the slot's age, which includes the age that it was adopted with. An Adopt or
// a Release that returns false is not reported.
//
// The functions run on the goroutine of the call that they report, and may call
// the budget. A panic in one reaches that caller and leaks no slot: if it comes
// from OnAdmit, the new slot is released.
func WithObserver(o permitgate.Observer) Option {
	return func(c *config) { c.observers = append(c.observers, o) }
}

type observers []permitgate.Observer

// announce reports a slot just taken.
func (b *Budget) announce(id string, s *slot) {
	reported := false
	defer func() {
		if !reported {
			b.release(id, s) // an observer panicked, so the caller will never know of s
		}
	}()
	for _, o := range b.observers {
		if o.OnAdmit != nil {
			o.OnAdmit(permitgate.AdmitEvent{Weight: 1})
		}
	}
	reported = true
}

func (all observers) refused(err error) {
	for _, o := range all {
		if o.OnRefuse != nil {
			o.OnRefuse(permitgate.RefuseEvent{Weight: 1, Err: err})
		}
	}
}

func (all observers) released(s *slot) {
	if len(all) == 0 {
		return
	}
	event := permitgate.ReleaseEvent{Weight: 1, Hold: time.Since(s.since)}
	for _, o := range all {
		if o.OnRelease != nil {
			o.OnRelease(event)
		}
	}
}
