package ledger

// A Plan is what a ledger has decided ahead of time, so that callers can admit,
// join and release without it. It never changes, and any goroutine may read it.
// With only Start set, it is the plan of a gate where nobody waits or drains.
type Plan[T any] struct {
	Start   Tally
	Next    []Slot[T] // the waiters to grant, in this order, as each comes to fit
	Routine Routine

	minWeight int64 // no waiter is lighter, in Next or behind it
	maxJoiner int64 // the heaviest weight that may join unasked
	strict    bool  // no first waiter may ever be passed
	passable  bool  // a pass need not be counted
	remembers bool  // the ledger must hear if the queue empties, before anybody joins again
	shedding  bool
	draining  bool
}

// A Routine is how long the usual traffic of a full gate can go on with no
// decision to make: while as much is held as at the start, each release of Weight
// grants one waiter, and each acquire of Weight at Priority joins. The zero
// Routine covers nothing.
type Routine struct {
	Weight        int64
	Priority      int8
	Grants, Joins int // it holds while Granted, or Joined, is below this
}

// A Position is how far callers have got with a plan.
type Position struct {
	Held    int64
	Granted int // waiters woken from Next
	Joined  int // waiters that the ledger has yet to hear of
}

// Contended reports whether anybody waits or drains.
func (l *Ledger[T]) Contended() bool { return l.order.len > 0 || l.drains.len > 0 }

// Plan fills in p, with up to limit waiters to grant. A ledger with a chooser plans
// no grant and no join.
func (l *Ledger[T]) Plan(p *Plan[T], limit int) {
	o := &l.order
	p.Start, p.Next, p.minWeight = l.Tally(), o.plannable(limit, l.Capacity), o.minWeight()
	lone := o.loner() != nil // then passes count towards no round, until another joins
	if p.maxJoiner = o.holdable; lone || o.chooser != nil || o.mayHaveUnholdable() {
		p.maxJoiner = -1
	}
	p.strict = o.bound() == 0
	p.passable = o.maxBypass == Unbounded && (!o.sheds || lone) && (!o.gathers || o.gathering.ignoresPasses())
	p.remembers = o.remembers() || l.lender.running
	p.shedding, p.draining = o.rounds.shedding(), l.drains.len > 0
	p.Routine = l.routine(p)
}

// routine is zero where the ledger must hear of a join to an empty queue, and where
// a release of the weight would be more than is held. Joins takes no account of
// the places that grants free, and is negative above a lowered bound.
func (l *Ledger[T]) routine(p *Plan[T]) Routine {
	planned := len(p.Next)
	if planned == 0 || p.remembers {
		return Routine{}
	}
	q := l.order.lines[0]
	if full := 0 <= l.Available() && l.Available() < l.order.minWeight(); !full || q.least != q.most || q.least > l.Held {
		return Routine{}
	}
	// The last grant is left out, as the actor has to hear if it empties the queue.
	return Routine{Weight: q.least, Priority: q.priority, Grants: planned - 1, Joins: l.QueueCapacity - l.order.len}
}

// CatchUp takes in what callers did between two positions of the latest plan.
// Those who joined are given in the order that they did.
//
// Callers may still be following the plan, and reusing the waiters that they wake.
// So this must touch no exported field of a waiter that is in the plan. Once they
// have stopped, catch up for the last time, and call [Ledger.Advance].
func (l *Ledger[T]) CatchUp(p *Plan[T], from, to Position, joined []*Waiter[T]) {
	l.Load(p.Start.Books)
	l.Held = to.Held
	l.order.catchUp(p.Next[from.Granted:to.Granted], joined, &l.Books)
}

// Pending returns the number of waiters at a position.
func (p *Plan[T]) Pending(at Position) int { return p.Start.Pending - at.Granted + at.Joined }

// blocked starts afresh with each grant, which makes another waiter the first.
func (p *Plan[T]) blocked(at Position) bool {
	if at.Granted > 0 {
		return p.strict
	}
	return p.Start.blocked
}

// TallyAt fills in t. Returning it instead would cost a stalled copy.
//
// A refusal by t is final. Any other verdict needs [Plan.Admit] or [Plan.Join].
func (p *Plan[T]) TallyAt(at Position, t *Tally) {
	*t = p.Start
	t.Held, t.Pending, t.blocked = at.Held, p.Pending(at), p.blocked(at)
	if t.Pending == 0 {
		t.Lent = 0
	}
	if at.Granted > 0 && at.Granted == len(p.Next) {
		// The highest priority may have no waiter left. This errs towards an
		// admission, which Admit leaves to the ledger wherever the rank matters.
		t.highest = t.lowest
	}
}

// The moves below are all that a caller may do alone. Each returns the new
// position, or false if the call needs the ledger.

// Admit lets in a newcomer that Judge has admitted, unless it has to be counted
// as a pass or towards a round.
func (p *Plan[T]) Admit(at Position, weight int64) (Position, bool) {
	at.Held += weight
	return at, p.Pending(at) == 0 || p.passable
}

// Join counts a newcomer that Judge has left to wait. Other callers cannot see
// its weight or its priority, so these must be within what they assume.
func (p *Plan[T]) Join(at Position, weight int64, priority int8) (Position, bool) {
	pending := p.Pending(at)
	unremarkable := p.minWeight <= weight && weight <= p.maxJoiner && p.Start.lowest <= priority && priority <= p.Start.highest
	putsOut := pending >= p.Start.QueueCapacity
	endsEmptiness := p.remembers && pending == 0
	at.Joined++
	return at, p.Start.Pending > 0 && unremarkable && !putsOut && !endsEmptiness
}

// Release returns units that are held, and grants from Next. It needs the ledger
// if any other waiter might now be served. It always does while the gate sheds:
// who is first then depends on what was available as each waiter joined.
func (p *Plan[T]) Release(at Position, units int64) (Position, bool) {
	at.Held -= units
	ceiling := p.Start.Ceiling()
	for at.Granted < len(p.Next) && p.Next[at.Granted].Weight <= ceiling-at.Held {
		at.Held += p.Next[at.Granted].Weight
		at.Granted++
	}
	if p.Pending(at) == 0 {
		return at, !p.draining || at.Held > 0
	}
	nobodyFits := ceiling-at.Held < p.minWeight
	firstBlocks := at.Granted < len(p.Next) && p.blocked(at)
	mayRunAlone := p.Start.RunsAlone && at.Held == 0
	return at, (nobodyFits || firstBlocks) && !p.shedding && !mayRunAlone
}
