package actor

import (
	"context"
	"errors"

	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/sched"
)

// FastAcquire makes one attempt to take units from an uncontended gate. Like
// the other Fast methods it is small enough to inline, and false means only
// that the full method has to decide.
func (e *Engine) FastAcquire(weight int64) bool {
	ep := e.current()
	held := ep.word.Load()
	return held >= 0 && weight <= ep.limit-held && ep.word.CompareAndSwap(held, held+weight)
}

// FastRefuse reports whether a try is sure to get ErrUnavailable.
func (e *Engine) FastRefuse(weight int64) bool {
	ep := e.current()
	return weight > ep.free-(ep.word.Load()&valueMask)>>(ep.shift&63) && weight <= ep.heaviest
}

// TryAcquire takes units or refuses, after FastAcquire has failed.
func (e *Engine) TryAcquire(weight int64) error {
	m, r, err := e.enter(context.Background(), weight, noWaiting)
	if r != nil {
		r.awaitReply()
		_, err = m.collect(r, true)
	}
	return err
}

// Acquire takes units after FastAcquire has failed, and waits for them if it
// has to. The caller has checked that ctx is live.
func (e *Engine) Acquire(ctx context.Context, weight int64) error {
	m, r, err := e.enter(ctx, weight, e.queueCapacity)
	if r == nil {
		return err
	}
	queued, err := m.collect(r, r.awaitReplyOrGiveUp(e.maxWait))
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
	if errors.Is(err, errLeft) {
		return refusal.ErrWaitTimeout
	}
	return err
}

// enter admits or refuses a newcomer, or else returns the request that it has
// sent to the actor.
func (e *Engine) enter(ctx context.Context, weight int64, queueCapacity int) (*mailbox, *request, error) {
	for retry := false; ; retry = true {
		ep := e.current()
		word := ep.word.Load()
		at := ep.decode(word)
		var t tally
		ep.tallyAt(at, &t)
		admitted, err := t.judge(weight, queueCapacity)
		if err != nil {
			return nil, nil, err
		}

		var covered bool
		var done <-chan struct{}
		if admitted {
			at, covered = ep.admit(at, weight)
		} else {
			at, covered = ep.join(at, weight)
			done = ctx.Done() // user code, so not between a swap and its join
		}
		next, encoded := ep.encode(at)

		switch {
		case sealed(word) || !covered || !encoded:
			m := e.mailbox()
			r := m.newRequest(acquire, weight, ctx.Done())
			if queueCapacity == noWaiting {
				r.kind = try
			}
			m.post(m.calls, r)
			return m, r, nil
		case !retry && !ep.contended():
			backOff() // FastAcquire must have lost its swap
		case !ep.word.CompareAndSwap(word, next):
		case admitted:
			return nil, nil, nil
		default:
			m := ep.mailbox
			r := m.newRequest(acquire, weight, done)
			m.join(r, at.joined-1)
			if ep.runningOut(at) {
				m.nudge()
			}
			return m, r, nil
		}
	}
}
