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

// apply carries out a message other than an abort.
func (a *actor) apply(m message) {
	switch l, r := &a.ledger, m.request; r.Call.kind {
	case acquire, try:
		if m.change != nil {
			m.change(l)
		}
		r.Call.queued = l.Acquire(r, r.Call.kind == acquire)
	case drain:
		l.Drain(r)
	case change:
		m.change(l)
		l.Decide(r, nil)
	case release:
		var err error
		if r.Weight > l.Held {
			err = errOverRelease
		}
		r.Weight = l.Release(r.Weight)
		l.Decide(r, err)
	case releaseBare:
		r.Weight = l.ReleaseBare(r.Weight)
		l.Decide(r, nil)
	}
	if m.Call.aborted {
		a.abort(m.request)
	}
}

// abort takes a waiter or a drain out of its queue. If it is in neither, it has
// its reply already, or the abort has overtaken it and apply will see the mark.
func (a *actor) abort(r *request) {
	r.Call.aborted = true
	a.ledger.Leave(r, errGaveUp)
}
