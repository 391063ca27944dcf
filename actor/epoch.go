package actor

import "github.com/permitgate/permitgate/fastpath"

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
	limit           int64 // the most that a newcomer may take the word to; -1 if closed or contended
	heaviest        int64 // the capacity; -1 if closed
	availableAtZero int64 // less word>>shift, this is the units available
	shift           uint8

	start tally

	// The rest is set only while the actor has waiters or drains.
	mailbox   *mailbox
	plan      []slot // the oldest waiters, for releasers to wake in this order
	minWeight int64  // no waiter is lighter, in the plan or behind it
	maxBypass int
	draining  bool
}

// A position is a word, decoded.
type position struct {
	held    int64
	granted int // waiters woken from the plan
	joined  int // waiters that the actor has yet to put in the queue
}

func newUncontendedEpoch(t tally) *epoch {
	ep := &epoch{start: t, availableAtZero: t.ceiling()}
	ep.limit = ep.availableAtZero
	return ep.open(t.held)
}

// An epochSupply allocates contended epochs many at a time, since traffic that
// keeps the actor busy takes one for each message. An uncontended epoch never
// comes from here: it lasts, and would keep its neighbours' mailbox alive.
type epochSupply []epoch

func (unused *epochSupply) newContendedEpoch(l *ledger, m *mailbox) *epoch {
	if len(*unused) == 0 {
		*unused = make([]epoch, 32)
	}
	ep := &(*unused)[0]
	*unused = (*unused)[1:]

	ep.start, ep.mailbox = l.tally, m
	ep.limit, ep.shift = -1, heldShift
	ep.availableAtZero = l.available() + heldBias // may wrap, and then wraps back
	ep.plan, ep.minWeight = l.waiters.front(maxPlan), l.waiters.minWeight()
	ep.maxBypass, ep.draining = l.maxBypass, l.drains.len > 0
	return ep.open(heldBias << heldShift)
}

func (ep *epoch) open(word int64) *epoch {
	ep.heaviest = ep.start.capacity
	if ep.start.closed {
		ep.limit, ep.heaviest = -1, -1
	}
	ep.word.CompareAndSwap(0, word)
	return ep
}

func sealed(word int64) bool { return word < 0 }

func (ep *epoch) contended() bool { return ep.mailbox != nil }

func (ep *epoch) decode(word int64) position {
	word &= valueMask
	if !ep.contended() {
		return position{held: word}
	}
	return position{
		held:    ep.start.held + (word>>heldShift - heldBias),
		granted: int(word & countMask),
		joined:  int(word >> countBits & countMask),
	}
}

// encode fails if held has moved further than the word can say.
func (ep *epoch) encode(at position) (word int64, ok bool) {
	if !ep.contended() {
		return at.held, true
	}
	change := at.held - ep.start.held
	word = (change+heldBias)<<heldShift | int64(at.joined)<<countBits | int64(at.granted)
	return word, -heldBias <= change && change < heldBias
}

func (ep *epoch) pending(at position) int { return ep.start.pending - at.granted + at.joined }

// passesLeft is the bypass allowance of the oldest waiter, which starts afresh
// with each grant from the plan.
func (ep *epoch) passesLeft(at position) int {
	if at.granted > 0 {
		return ep.maxBypass
	}
	return ep.start.passesLeft
}

// tallyAt fills in t. Returning it instead would cost a stalled copy.
func (ep *epoch) tallyAt(at position, t *tally) {
	*t = ep.start
	t.held, t.pending, t.passesLeft = at.held, ep.pending(at), ep.passesLeft(at)
}

// The moves below are all that a caller may do alone. Each returns the new
// position, or false if the call needs the actor.

// admit lets in a newcomer that judge has admitted. The word has no room to
// count passes.
func (ep *epoch) admit(at position, weight int64) (position, bool) {
	at.held += weight
	return at, ep.pending(at) == 0 || ep.maxBypass == unbounded
}

// join counts a new waiter. Releasers cannot see its weight, so it must not be
// lighter than they assume.
func (ep *epoch) join(at position, weight int64) (position, bool) {
	at.joined++
	return at, ep.contended() && weight >= ep.minWeight && at.joined <= maxJoins
}

// release returns units that are held, and grants from the plan. It needs the
// actor if a waiter outside the plan's order might now be served.
func (ep *epoch) release(at position, units int64) (position, bool) {
	at.held -= units
	ceiling := ep.start.ceiling()
	for at.granted < len(ep.plan) && ep.plan[at.granted].weight <= ceiling-at.held {
		at.held += ep.plan[at.granted].weight
		at.granted++
	}
	if ep.pending(at) == 0 {
		return at, !ep.draining || at.held > 0
	}
	nobodyFits := ceiling-at.held < ep.minWeight
	oldestBlocks := at.granted < len(ep.plan) && ep.passesLeft(at) == 0
	return at, nobodyFits || oldestBlocks
}

// handsOver spots the commonest release under load: the next waiter takes
// exactly these units, nobody else fits, and someone is left waiting. Its word
// is the old one plus 1, since granted is the lowest field.
func (ep *epoch) handsOver(at position, units int64) bool {
	available := ep.start.ceiling() - at.held
	return at.granted+1 < len(ep.plan) && ep.plan[at.granted].weight == units &&
		units <= at.held && 0 <= available && available < ep.minWeight
}

// runningOut reports whether the actor should publish a new plan now, before
// a caller has to wait for one.
func (ep *epoch) runningOut(at position) bool {
	return 4*(len(ep.plan)-at.granted) <= at.joined || at.joined >= maxJoins*3/4
}
