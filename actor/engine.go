package actor

import (
	"context"
	"weak"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate/internal/engine"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/sched"
)

// An Engine is a gate without permits or validation. No number given to it may
// be negative, except where a method says so; a weight or capacity may be 0.
type Engine struct {
	epoch       atomic.Pointer[epoch]
	lastMailbox atomic.Pointer[weak.Pointer[mailbox]]

	config engine.Config // as the gate was made; the epoch has what has changed since
}

// Init prepares a zero Engine in place, which saves its owner a pointer to
// follow on every call.
func (e *Engine) Init(c engine.Config) {
	e.config = c
	e.publish(newUncontendedEpoch(ledger.New[envelope](c, nil).Books))
}

func (e *Engine) current() *epoch {
	sched.Step("load epoch")
	return e.epoch.Load()
}

func (e *Engine) publish(ep *epoch) {
	sched.Step("publish epoch")
	e.epoch.Store(ep)
}

// Refill returns withheld units.
func (e *Engine) Refill(units int64) (freed int64) {
	if e.current().plan.Start.Withheld == 0 {
		return 0
	}
	freed, _ = e.mailbox().ask(refill, units, nil)
	return freed
}

// Reset fails the waiters with the reason. Unless available is negative, it
// also withholds all but that many free units.
func (e *Engine) Reset(reason error, available int64) error {
	_, err := e.mailbox().ask(reset, available, reason)
	return err
}

// Resize changes the capacity.
func (e *Engine) Resize(capacity int64) error {
	_, err := e.mailbox().ask(resize, capacity, nil)
	return err
}

// ResizeQueue changes the bound on waiters.
func (e *Engine) ResizeQueue(waiters int) error {
	_, err := e.mailbox().ask(resizeQueue, int64(waiters), nil)
	return err
}

// Backlog returns the waiters' units, and their greatest weight.
func (e *Engine) Backlog() (units, heaviest int64) {
	if e.tally().Pending == 0 {
		return 0, 0
	}
	_, reply := e.mailbox().ask(weigh, 0, nil)
	b := reply.(backlog)
	return b.units, b.heaviest
}

// Close fails the waiters and all later acquires.
func (e *Engine) Close() {
	_, _ = e.mailbox().ask(shut, 0, nil)
}

// Drain waits until nothing is held and nobody waits, or until ctx ends.
func (e *Engine) Drain(ctx context.Context) error {
	if t := e.tally(); t.Idle() {
		return nil
	}
	m := e.mailbox()
	r := m.newWaiter(ctx, drain, 0, 0)
	m.post(m.calls, r)
	replied := false
	reply, done := sched.Select("await reply or context", r.Call.replied, r.Call.done)
	select {
	case <-reply:
		replied = true
	case <-done:
	}
	if _, err := m.collect(r, replied); err != nil {
		return ctx.Err()
	}
	return nil
}

func (e *Engine) tally() (t ledger.Tally) {
	ep := e.current()
	ep.plan.TallyAt(ep.decode(ep.word.Load()), &t)
	return t
}

// State returns one consistent view, without waiting for the actor.
func (e *Engine) State() engine.State {
	t := e.tally()
	return engine.State{
		Capacity: t.Capacity, Available: t.Available(), Active: t.Held + t.Withheld, Withheld: t.Withheld,
		Pending: t.Pending, QueueCapacity: t.QueueCapacity, Closed: t.Closed,
	}
}
