package permitgate

import (
	"cmp"
	"context"
	"time"

	"github.com/permitgate/permitgate/actor"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/setting"
)

// A Regulator is for writing a limiter whose limit moves, as package adaptive's does.
// It hears what a gate's callers do, and steers the gate with [Gate.SetLimits]. The
// gate keeps the queue, makes the permits and tells the observers.
//
// The functions run on the callers' goroutines, so they must be quick and safe for
// concurrent use. They may call the gate, and a panic in one leaks no units. Any of
// them may be nil, and more may be added, so name the fields that you set.
type Regulator struct {
	// Admit runs once a caller has its units, before observers hear of it. The wait
	// is 0 if there was room and nobody waited. One that passes a waiter can have a wait of
	// microseconds. An error returns the units and refuses the caller.
	Admit func(ctx context.Context, r Request, wait time.Duration) (Admission, error)
	// Refuse runs for each call that fails, for whatever reason.
	Refuse func(ctx context.Context, r Request, wait time.Duration, err error)
	// Finish runs once for each admission, before its units go back. The request has
	// the weight that was admitted, also after [Permit.Shrink]. It must not release
	// the permit that is being finished.
	Finish func(r Request, a Admission, result error)
}

// An Admission is a regulator's answer to a caller that has its units. The zero
// Admission lets it in. Fields may be added, so name those that you set.
type Admission struct {
	// Context, unless nil, is the one that the work runs under. [Gate.Acquire] and
	// its like cannot pass it on, so use [Run] or [Acquire] with such a gate.
	Context context.Context
	// Token is the regulator's own, for Finish.
	Token int64
	// Again returns the units and has the caller ask anew, with the whole of its max wait.
	// Lower the limits first, or the caller will be straight back.
	Again bool
}

// WithRegulator gives the gate a regulator.
func WithRegulator(r Regulator) Option {
	return func(c *config) error {
		c.regulator = &r
		return nil
	}
}

// Limits are what [Gate.SetLimits] changes. Fields may be added, so name those that
// you set.
type Limits struct {
	// Capacity is as for [Gate.Resize].
	Capacity int64
	// MaxWeight, unless 0, is the heaviest weight from now on. It acts as
	// [WithMaxWeight] does, and the lower of the two counts. Waiters above it leave
	// with [ErrShrunk]. Keep it at or above Capacity, or every call is slower.
	MaxWeight int64
	// Refusal, unless nil, is the error for the waiters and newcomers that outweigh
	// Capacity, until the next SetLimits. At a Capacity of 0 that is everybody.
	Refusal error
	// Strict lets nobody pass the first waiter until the next SetLimits, as for a
	// capacity that was raised for that waiter's sake. [WithMaxBypass] overrides it.
	Strict bool
}

// SetLimits changes several limits at one instant, and revokes nothing. It returns
// [ErrInvalidConfig] or [ErrClosed] without changing anything.
func (g *Gate) SetLimits(limits Limits) error {
	if err := cmp.Or(setting.AtLeast("Capacity", limits.Capacity, 0), setting.AtLeast("MaxWeight", limits.MaxWeight, 0)); err != nil {
		return err
	}
	return g.change(func(l *actor.Ledger) {
		limits.MaxWeight = cmp.Or(min(limits.MaxWeight, g.maxWeight), l.MaxWeight)
		l.SetLimits(ledger.Limits(limits))
	})
}
