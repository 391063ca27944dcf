package twopc

import (
	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/setting"
)

// An Option configures a budget in [New].
type Option func(*config) error

type config struct {
	setting.Gate // only its Watcher is used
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
	return setting.Shared[config](permitgate.WithObserver(o))
}

var oneSlot = observe.Call{Weight: 1}

// announce reports a slot just taken, and calls undo if an observer does not return.
func (b *Budget) announce(undo func()) {
	if b.watcher != nil {
		b.watcher.TellAdmitted(oneSlot, 0, undo)
	}
}
