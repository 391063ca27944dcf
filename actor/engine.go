package actor

import (
	"context"
	"time"
	"weak"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate/internal/engine"
	"github.com/permitgate/permitgate/internal/sched"
)

// An Engine is a gate without permits or validation. No number given to it may
// be negative, except where a method says so; a weight or capacity may be 0.
type Engine struct {
	epoch       atomic.Pointer[epoch]
	lastMailbox atomic.Pointer[weak.Pointer[mailbox]]

	queueCapacity int
	maxBypass     int
	maxWait       time.Duration
}

// Init prepares a zero Engine in place, which saves its owner a pointer to
// follow on every call.
func (e *Engine) Init(c engine.Config) {
	e.queueCapacity, e.maxBypass, e.maxWait = c.QueueCapacity, c.MaxBypass, c.MaxWait
	e.publish(newUncontendedEpoch(tally{capacity: c.Capacity, withheld: c.Withheld, passesLeft: c.MaxBypass}))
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
	if e.current().start.withheld == 0 {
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

// Close fails the waiters and all later acquires.
func (e *Engine) Close() {
	_, _ = e.mailbox().ask(shut, 0, nil)
}

// Drain waits until nothing is held and nobody waits, or until ctx ends.
func (e *Engine) Drain(ctx context.Context) error {
	if t := e.tally(); t.idle() {
		return nil
	}
	m := e.mailbox()
	r := m.newWaiter(ctx, drain, 0)
	m.post(m.calls, r)
	replied := false
	reply, done := sched.Select("await reply or context", r.replied, r.done)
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

func (e *Engine) tally() (t tally) {
	ep := e.current()
	ep.tallyAt(ep.decode(ep.word.Load()), &t)
	return t
}

// State returns one consistent view, without waiting for the actor.
func (e *Engine) State() engine.State {
	t := e.tally()
	return engine.State{
		Capacity: t.capacity, Available: t.available(), Active: t.held + t.withheld, Withheld: t.withheld,
		Pending: t.pending, QueueCapacity: e.queueCapacity, Closed: t.closed,
	}
}
