package actor

import (
	"context"
	"weak"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/internal/setting"
)

// An Engine is a gate without permits or validation. No number given to it may
// be negative, except where a method says so; a weight or capacity may be 0.
type Engine struct {
	epoch       atomic.Pointer[epoch]
	lastMailbox atomic.Pointer[weak.Pointer[mailbox]]

	config setting.Gate // as the gate was made; the epoch has what has changed since
}

// Init prepares a zero Engine in place, which saves its owner a pointer to
// follow on every call.
func (e *Engine) Init(c setting.Gate) {
	e.config = c
	e.publish(e.newUncontendedEpoch(e.newLedger().Books))
}

func (e *Engine) newLedger() Ledger { return ledger.New[envelope](e.config.Rules, nil, clock.Now) }

func (e *Engine) current() *epoch {
	sched.Step("load epoch")
	return e.epoch.Load()
}

func (e *Engine) publish(ep *epoch) {
	sched.Step("publish epoch")
	e.epoch.Store(ep)
}

// A Ledger is the books and the queue that the actor owns.
type Ledger = ledger.Ledger[envelope]

// Change runs f on the actor, between two messages. What f changes has been published
// by the time that Change returns. It must be quick, and run no user code.
func (e *Engine) Change(f func(*Ledger)) {
	m := e.mailbox()
	r := m.newRequest(change, 0)
	post(m, m.calls, message{r, f})
	r.Call.awaitReply()
	m.spares.Put(r)
}

// Drain waits until nothing is held and nobody waits, or until ctx ends.
func (e *Engine) Drain(ctx context.Context) error {
	if t := e.Tally(); t.Idle() {
		return nil
	}
	m := e.mailbox()
	r := m.newWaiter(ctx, drain, 0, 0, 0)
	post(m, m.calls, message{request: r})
	if _, err := m.collect(r, r.Call.awaitReplyOrContext()); err != nil {
		return ctx.Err()
	}
	return nil
}

// Tally returns one consistent view, without waiting for the actor.
func (e *Engine) Tally() (t ledger.Tally) {
	ep := e.current()
	ep.plan.TallyAt(ep.decode(ep.word.Load()), &t)
	return t
}
