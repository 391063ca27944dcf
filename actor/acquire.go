package actor

import (
	"context"

	"github.com/permitgate/permitgate/fastpath"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/sched"
)

// FastAcquire makes one attempt to take units from an uncontended gate. Like
// the other Fast methods it is small enough to inline, and false means only
// that the full method has to decide. The caller checks the max weight that the
// gate was made with.
func (e *Engine) FastAcquire(weight int64) bool {
	ep := e.current()
	held := ep.word.Load()
	return !sealed(held) && weight <= ep.limit-held && ep.word.CompareAndSwap(held, held+weight)
}

// FastRefuse reports whether a try is sure to get ErrUnavailable.
func (e *Engine) FastRefuse(weight int64) bool {
	ep := e.current()
	available := ep.availableAtZero - (ep.word.Load()&valueMask)>>(ep.shift&63)
	return available < weight && weight <= ep.heaviest
}

// TryAcquire takes units or refuses, after FastAcquire has failed.
func (e *Engine) TryAcquire(weight int64) error { return e.TryAcquireAt(weight, 0) }

// TryAcquireAt is TryAcquire at any priority.
func (e *Engine) TryAcquireAt(weight int64, priority int8) error {
	m, r, err := e.enter(context.Background(), try, weight, priority, 0)
	if r != nil {
		r.Call.awaitReply()
		_, err = m.collect(r, true)
	}
	return err
}

// Acquire takes units after FastAcquire has failed, and waits for them if it
// has to. The caller has checked that ctx is live. The age counts only on a gate that sheds.
func (e *Engine) Acquire(ctx context.Context, weight int64, priority int8, age ledger.Age) error {
	ep, priority := e.current(), e.rank(priority)
	m, r := ep.mailbox, ep.joinRoutinely(ctx, weight, priority)
	if r == nil {
		var err error
		if m, r, err = e.enter(ctx, acquire, weight, priority, age); r == nil {
			return err
		}
	}
	// The select stands here rather than in a helper: one more frame to return
	// through after the sleep measurably slows a hand-off.
	replied := true
	if r.Call.done == nil {
		r.Call.awaitReply()
	} else {
		reply, done := sched.Select("await reply or context", r.Call.replied, r.Call.done)
		select {
		case <-reply:
		case <-done:
			replied = false
		}
	}
	queued, err := m.collect(r, replied)
	if !queued {
		return err
	}

	sched.Step("check context")
	if ended := ctx.Err(); ended != nil {
		if err == nil && !e.FastRelease(weight) {
			e.Release(weight)
		}
		return ended
	}
	return err
}

// Screen returns the error that an acquire is sure to get now, if any.
func (e *Engine) Screen(weight int64, priority int8) error {
	t := e.Tally()
	_, err := t.Judge(weight, e.rank(priority), true)
	return err
}

// rank is the priority at which a caller waits.
func (e *Engine) rank(priority int8) int8 {
	if e.config.IgnoresPriority {
		return 0
	}
	return priority
}

// enter admits or refuses a newcomer, or else returns the request that it has
// sent to the actor.
func (e *Engine) enter(ctx context.Context, k kind, weight int64, priority int8, age ledger.Age) (*mailbox, *request, error) {
	for retry := false; ; retry = true {
		ep := e.current()
		word := ep.word.Load()
		at := ep.decode(word)
		var t ledger.Tally
		ep.plan.TallyAt(at, &t)
		admitted, err := t.Judge(weight, priority, k == acquire)
		if err != nil {
			return nil, nil, err
		}

		var covered bool
		if admitted {
			at, covered = ep.plan.Admit(at, weight)
		} else {
			at, covered = ep.plan.Join(at, weight, priority)
		}
		next, encoded := ep.encode(at)

		switch {
		case !retry && (sealed(word) || admitted && !ep.contended()):
			fastpath.BackOff() // the next epoch is near, or FastAcquire has lost its swap

		case sealed(word):
			// met a seal that has outlasted the pause
			fallthrough
		case !covered || !encoded:
			m := e.mailboxOf(ep)
			r := m.newWaiter(ctx, k, weight, priority, age)
			post(m, m.calls, message{request: r})
			return m, r, nil

		case !admitted:
			if r := ep.join(ctx, weight, priority, age, word, next, at); r != nil {
				return ep.mailbox, r, nil
			}

		case ep.word.CompareAndSwap(word, next):
			return nil, nil, nil
		}
	}
}

// join swaps the word for the next, which is at that position, and tells the
// actor. It returns nil if it loses the swap.
func (ep *epoch) join(ctx context.Context, weight int64, priority int8, age ledger.Age, word, next int64, at ledger.Position) *request {
	// The request is made first, since the actor may have to wait for whatever
	// comes between the swap and the join.
	m := ep.mailbox
	r := m.newWaiter(ctx, acquire, weight, priority, age)
	if !ep.word.CompareAndSwap(word, next) {
		m.spares.Put(r)
		return nil
	}
	m.join(r, at.Joined-1, ep.runningOut(at))
	return r
}
