package actor

import (
	"errors"

	"github.com/permitgate/permitgate/internal/refusal"
)

// errOverRelease stays inside the package.
var errOverRelease = errors.New("released more than held")

// errGaveUp answers a caller whose context has ended. That caller returns the
// context's error instead.
var errGaveUp = refusal.ErrWaitTimeout

// A backlog is the reply to weigh. It travels as the request's error, as a field
// for it would make every waiter larger.
type backlog struct{ units, heaviest int64 }

func (backlog) Error() string { return "the units that wait" }

// apply carries out a message other than an abort.
func (a *actor) apply(r *request) {
	l := &a.ledger
	switch r.Call.kind {
	case acquire, try:
		r.Call.queued = l.Acquire(r, r.Call.kind == acquire)
	case drain:
		l.Drain(r)
	default:
		l.Decide(r, a.answer(r))
	}
	if r.Call.aborted {
		a.abort(r)
	}
}

// answer carries out a message that never waits.
func (a *actor) answer(r *request) (err error) {
	l := &a.ledger
	switch r.Call.kind {
	case release:
		if r.Weight > l.Held {
			err = errOverRelease
		}
		r.Weight = l.Release(r.Weight)
	case releaseBare:
		r.Weight = l.ReleaseBare(r.Weight)
	case refill:
		r.Weight = l.Refill(r.Weight)
	case reset:
		err = l.Reset(r.Err, r.Weight)
	case resize:
		err = l.Resize(r.Weight)
	case resizeQueue:
		err = l.ResizeQueue(int(r.Weight))
	case shut:
		l.Close()
	case weigh:
		units, heaviest := l.Backlog()
		err = backlog{units, heaviest}
	}
	return err
}

// abort takes a waiter or a drain out of its queue. If it is in neither, it has
// its reply already, or the abort has overtaken it and apply will see the mark.
func (a *actor) abort(r *request) {
	r.Call.aborted = true
	a.ledger.Leave(r, errGaveUp)
}
