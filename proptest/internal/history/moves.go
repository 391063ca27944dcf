package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A state is the model, and how far each acquire and drain has come.
type state struct {
	gate model.Gate
	progress

	// These are the same in every state.
	calls *[64]*event // by ID
	woken func(model.Result) call.Reply
}

type progress struct {
	ended   idSet // its context has ended
	entered idSet // it has been admitted, refused or queued
	waited  idSet // it was queued, and may have been woken since
	queued  idSet // it waits now
	now     time.Duration
}

// A move takes effect at one instant. Most calls are one move. Rule 15 makes an
// acquire several, and the state keeps them in order.
type move interface {
	fmt.Stringer
	apply(*state) (allowed bool)
}

type (
	whole  struct{ *event } // a call that cannot wait
	enter  struct{ *event } // is admitted, refused or queued
	expire struct{ *event } // may run out of time, just before its context ends
	finish struct{ *event } // leaves, or is woken and checks its context again

	lapse tick // the clock moves
	ring  tick // and then the gate applies the rules that have fallen due
)

func (r *Recorder) moves(e *event) []move {
	cancelledEarlier := func(c *event) bool { return c.Verb == call.Cancel && c.ID == e.ID && c.end < e.begin }
	switch {
	case !e.MayWait() || e.reply.Fault != "":
		return []move{whole{e}}
	case e.Verb == call.Acquire && (e.Dead || slices.ContainsFunc(r.events, cancelledEarlier)):
		dead := *e
		dead.Dead = true
		return []move{whole{&dead}}
	case e.Verb == call.Acquire && e.reply.Result == model.ContextDone && e.overdue:
		return []move{enter{e}, finish{e}, expire{e}}
	}
	return []move{enter{e}, finish{e}}
}

func (m whole) apply(s *state) bool {
	if m.Verb == call.Cancel {
		s.ended.add(m.ID) // the waiter leaves later, by its own move
		return true
	}
	next, out := m.Apply(s.gate)
	return m.reply == m.Expect(next, out) && s.advance(next, out)
}

func (m enter) apply(s *state) bool {
	if s.entered.has(m.ID) {
		return true // its first check of the context stopped it
	}
	s.entered.add(m.ID)
	live := m.Op
	live.Dead = false // a drain notices when it finishes
	next, out := live.Apply(s.gate)
	if out.Result == model.Waiting {
		s.waited.add(m.ID)
		s.queued.add(m.ID)
	} else if m.reply != (call.Reply{Result: out.Result}) {
		return false
	}
	return s.advance(next, out)
}

func (m expire) apply(s *state) bool { return s.entered.has(m.ID) && s.advance(s.gate.Expire(m.ID)) }

func (m finish) apply(s *state) bool {
	result, ended := m.reply.Result, s.ended.has(m.ID)
	switch {
	case !s.entered.has(m.ID):
		s.entered.add(m.ID)
		return m.Verb == call.Acquire && result == model.ContextDone && ended
	case !s.waited.has(m.ID):
		return true
	case result == model.ContextDone:
		// It leaves, or else gives back a grant that lost to the cancellation.
		return ended && s.advance(s.gate.Cancel(m.ID)) && s.advance(s.gate.ReleasePermit(m.ID))
	case ended && m.Verb == call.Acquire:
		return false
	case result == model.WaitTimeout && m.overdue:
		return s.advance(s.gate.Expire(m.ID)) && !s.queued.has(m.ID)
	}
	return !s.queued.has(m.ID)
}

func (m lapse) apply(s *state) bool {
	s.gate, s.now = s.gate.Lapse(max(0, m.to-s.now)), max(m.to, s.now)
	return true
}

func (m ring) apply(s *state) bool { return s.now >= m.to && s.advance(s.gate.Sleep(0)) }

func (r rest) apply(s *state) bool { return s.queued == r.blocked && s.queued&s.ended == 0 }

// advance allows an outcome if each call that it wakes did return that result,
// or was an acquire that found its context ended.
func (s *state) advance(next model.Gate, out model.Outcome) bool {
	s.gate = next
	for _, woken := range out.Woken {
		s.queued.remove(woken.ID)
		e := s.calls[woken.ID]
		if e.reply != s.woken(woken.Result) && (e.reply.Result != model.ContextDone || e.Verb != call.Acquire) {
			return false
		}
	}
	return true
}

func (m lapse) String() string  { return fmt.Sprint("the clock reaches ", m.to) }
func (m ring) String() string   { return fmt.Sprint("timers ring at ", m.to) }
func (m whole) String() string  { return fmt.Sprintf("%v: %v", m.Op, m.reply) }
func (m enter) String() string  { return fmt.Sprintf("%v enters", m.Op) }
func (m expire) String() string { return fmt.Sprintf("%v may time out", m.Op) }
func (m finish) String() string { return whole(m).String() }
