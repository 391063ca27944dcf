package twopc

import (
	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
)

// An Option configures a budget in [New].
type Option func(*config) error

type config struct {
	observers *observers
}

// WithObserver adds an observer. Several are called in the order given.
//
// Every event has a Weight of 1, and a Wait of 0. An adoption is reported as an
// admission, so admissions less releases is the number of slots taken. Hold is
// the slot's age, which includes the age that it was adopted with. An Adopt or
// a Release that returns false is not reported.
//
// The functions run on the goroutine of the call that they report, and may call
// the budget. A panic in one reaches that caller and leaks no slot. If OnAdmit
// panics, Admit gives its slot back, and Adopt keeps its slot, since that
// transaction is prepared already.
func WithObserver(o permitgate.Observer) Option {
	return func(c *config) error {
		c.observers = c.observers.With(observers(o))
		return nil
	}
}

type observers = observe.Set[permitgate.AdmitEvent, permitgate.RefuseEvent, permitgate.ReleaseEvent]

// announce reports a slot just taken, and calls undo if an observer does not return.
func (b *Budget) announce(undo func()) {
	if b.observers != nil {
		b.observers.Admitted(permitgate.AdmitEvent{Weight: 1}, undo)
	}
}
