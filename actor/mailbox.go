package actor

import (
	"context"
	"sync"
	"time"
	"weak"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/fair"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/sched"
)

// batchSize bounds the messages of each kind in one turn of the actor, so that
// a flood of one kind holds up neither the other nor the next epoch.
const batchSize = 64

// A mailbox is the way to a gate's actor.
type mailbox struct {
	// promised counts the messages announced for calls and aborts, less those
	// that the actor has written off. An actor runs while it is positive.
	promised atomic.Int64

	calls  chan message  // acquires, releases and the rest that the epoch did not cover
	aborts chan *request // apart from calls, so that no release waits behind a storm of them
	joins  chan *request // acquires already counted in the word; these do not wake the actor
	nudges chan struct{} // wakes the actor for a turn

	// Each gate has its own requests, because a channel belongs to the synctest
	// bubble that made it. A pointer, or the runtime would keep the mailbox alive.
	spares  *sync.Pool
	maxWait time.Duration

	actor actor
}

// mailbox returns the gate's mailbox. The engine holds it weakly: the actor, a
// contended epoch or a sender keeps it alive, and an idle gate sheds it.
func (e *Engine) mailbox() *mailbox {
	for {
		known := e.lastMailbox.Load()
		if known != nil {
			if m := known.Value(); m != nil {
				return m
			}
		}
		m := &mailbox{
			calls:   make(chan message, batchSize),
			aborts:  make(chan *request, batchSize),
			joins:   make(chan *request, maxJoins),
			nudges:  make(chan struct{}, 1),
			spares:  new(sync.Pool),
			maxWait: e.config.MaxWait,
		}
		m.actor.engine, m.actor.mailbox, m.actor.ledger = e, m, e.newLedger()
		if e.config.Usher != nil {
			m.actor.turns = new(fair.Turns[envelope])
			m.actor.ledger = ledger.New(e.config.Rules, m.actor.turns, clock.Now)
		}
		if e.lastMailbox.CompareAndSwap(known, new(weak.Make(m))) {
			return m
		}
	}
}

// mailboxOf spares a contended gate the weak pointer.
func (e *Engine) mailboxOf(ep *epoch) *mailbox {
	if ep.contended() {
		return ep.mailbox
	}
	return e.mailbox()
}

func (m *mailbox) newRequest(k kind, units int64) *request {
	r, ok := m.spares.Get().(*request)
	if !ok {
		r = &request{Call: envelope{replied: make(chan struct{}, 1)}}
	}
	r.Call.kind, r.Call.done, r.Call.queued, r.Weight, r.Err = k, nil, false, units, nil
	return r
}

// newWaiter makes the request of a call that may come to wait in a queue.
func (m *mailbox) newWaiter(ctx context.Context, k kind, weight int64, priority int8, age ledger.Age) *request {
	r := m.newRequest(k, weight)
	r.Call.done, r.Priority, r.Age = ctx.Done(), priority, age
	if m.maxWait > 0 {
		r.Since = clock.Now()
	}
	return r
}

// post announces a message before it sends it. In the other order the actor
// could see nothing promised, and exit with the message in the channel. The nudge
// comes last, so that an actor which drops it finds the message.
func post[M any](m *mailbox, to chan<- M, msg M) {
	sched.Step("promise")
	if m.promised.Inc() == 1 {
		go m.actor.run()
	}
	sched.Step("post")
	to <- msg
	m.nudge()
}

// ask sends a release, and returns its reply.
func (m *mailbox) ask(k kind, units int64) (freed int64, err error) {
	r := m.newRequest(k, units)
	post(m, m.calls, message{request: r})
	r.Call.awaitReply()
	defer m.spares.Put(r)
	return r.Weight, r.Err
}

// join hands over a waiter that has counted itself in the word. The channel
// has room for all that a word can count.
func (m *mailbox) join(r *request, ticket int, nudge bool) {
	r.Call.queued, r.Call.ticket = true, uint16(ticket)
	sched.Step("join")
	m.joins <- r
	if nudge {
		m.nudge()
	}
}

func (m *mailbox) nudge() {
	sched.Step("nudge")
	select {
	case m.nudges <- struct{}{}:
	default:
	}
}

// collect returns the reply to an acquire or a drain. A caller that gave up
// before the reply came sends an abort, and still takes the one reply: that it
// has left, or whatever was decided before the abort arrived.
func (m *mailbox) collect(r *request, replied bool) (queued bool, err error) {
	if !replied {
		sched.Step("poll reply")
		replied = signalled(r.Call.replied)
	}
	if replied {
		queued, err = r.Call.queued, r.Err
		m.spares.Put(r)
		return queued, err
	}
	// This request is not reused: its abort may outlive the call, and would
	// then throw out the next caller.
	post(m, m.aborts, r)
	r.Call.awaitReply()
	return r.Call.queued, r.Err
}
