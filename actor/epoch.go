package actor

import (
	"github.com/permitgate/permitgate/fastpath"
	"github.com/permitgate/permitgate/internal/ledger"
)

// While nobody waits or drains, an epoch's word is the units held. Otherwise
// it is how far callers have moved the gate since the epoch began:
//
//	 62                       18 17       9 8        0
//	+---------------------------+----------+----------+
//	| change in held, plus bias |  joined  | granted  |
//	+---------------------------+----------+----------+
const (
	valueMask = 1<<63 - 1 // all but the seal
	countBits = 9
	countMask = 1<<countBits - 1
	heldShift = 2 * countBits
	heldBias  = 1 << (62 - heldShift)

	maxPlan  = 256 // waiters granted in one epoch; at most countMask
	maxJoins = 256 // waiters joined in one epoch; at most countMask
)

// An epoch is the gate's state as the actor last published it. Only the word
// changes, and an epoch is never reused, so a swap of the word succeeds only if
// everything that the caller read is still true.
type epoch struct {
	word fastpath.Word

	// These let the fast paths read any word without a branch.
	limit           int64 // the most that a newcomer may take the word to; -1 if FastAcquire must fail
	heaviest        int64 // the greatest weight whose try is refused for want of available units, or -1
	availableAtZero int64 // less word>>shift, this is the units available
	shift           uint8

	mailbox *mailbox // set only while the actor has waiters or drains
	plan    ledger.Plan[envelope]
}

func (e *Engine) newUncontendedEpoch(b ledger.Books) *epoch {
	ep := &epoch{limit: b.Ceiling(), availableAtZero: b.Ceiling()}
	if b.MaxWeight != e.config.MaxWeight && b.MaxWeight < b.Capacity {
		ep.limit = -1 // callers of FastAcquire check only the max weight that the gate was made with
	}
	ep.plan.Start.Books = b
	return ep.open(b.Held)
}

// An epochSupply allocates contended epochs many at a time, since traffic that
// keeps the actor busy takes one for each message. An uncontended epoch never
// comes from here: it lasts, and would keep its neighbours' mailbox alive.
type epochSupply []epoch

func (unused *epochSupply) newContendedEpoch(l *ledger.Ledger[envelope], m *mailbox) *epoch {
	if len(*unused) == 0 {
		*unused = make([]epoch, 28)
	}
	ep := &(*unused)[0]
	*unused = (*unused)[1:]

	l.Plan(&ep.plan, maxPlan)
	ep.mailbox, ep.limit, ep.shift = m, -1, heldShift
	ep.availableAtZero = l.Available() + heldBias // may wrap, and then wraps back
	return ep.open(heldBias << heldShift)
}

func (ep *epoch) open(word int64) *epoch {
	b := &ep.plan.Start.Books
	switch ep.heaviest = b.Heaviest(); {
	case b.Closed:
		ep.limit, ep.heaviest = -1, -1
	case b.RunsAlone:
		ep.heaviest = min(ep.heaviest, b.Capacity)
	}
	ep.word.CompareAndSwap(0, word)
	return ep
}

func sealed(word int64) bool { return word < 0 }

func (ep *epoch) contended() bool { return ep.mailbox != nil }

func (ep *epoch) decode(word int64) ledger.Position {
	word &= valueMask
	if !ep.contended() {
		return ledger.Position{Held: word}
	}
	return ledger.Position{
		Held:    ep.plan.Start.Held + (word>>heldShift - heldBias),
		Granted: int(word & countMask),
		Joined:  int(word >> countBits & countMask),
	}
}

// encode fails if callers have moved further than the word can say.
func (ep *epoch) encode(at ledger.Position) (word int64, ok bool) {
	if !ep.contended() {
		return at.Held, true
	}
	change := at.Held - ep.plan.Start.Held
	word = (change+heldBias)<<heldShift | int64(at.Joined)<<countBits | int64(at.Granted)
	return word, -heldBias <= change && change < heldBias && at.Joined <= maxJoins
}

// runningOut reports whether the actor should publish a new plan now, before
// a caller has to wait for one.
func (ep *epoch) runningOut(at ledger.Position) bool {
	return 4*(len(ep.plan.Next)-at.Granted) <= at.Joined || at.Joined >= maxJoins*3/4
}
