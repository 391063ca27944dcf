package ledger

import (
	"math"
	"slices"
	"time"
)

// linesKept is how many emptied lines are kept for the next priorities to come.
const linesKept = 2

// An order is the queue and its order of service: by priority, then oldest
// first. While the gate sheds it is by priority, then by age, then newest first
// (rules 5, 6, 17, 18, 21 and 27).
type order[T any] struct {
	maxBypass int
	strict    bool // as Books.Strict
	gathers   bool
	sheds     bool
	chooser   Chooser[T] // nil, except for fair shares

	lines   []*Line[T] // none is empty; highest priority first
	emptied []*Line[T]
	len     int

	// A waiter heavier than holdable is never first: to save units for it would block
	// everybody, and could not serve it (rule 19).
	holdable int64
	first    *Waiter[T] // nil from when it goes until chooseFirst, and if nobody is holdable
	passes   int        // admissions that have passed it

	// These are zero while nobody waits.
	gathering gathering[T]
	rounds    rounds
}

// A Chooser puts an order of its own in place of arrival order. It must still put
// higher priorities first, and must not call the ledger. The ledger goes on
// deciding all else, such as who is put out, shed or passed.
type Chooser[T any] interface {
	// Foremost returns the first waiter in that order that weighs at most units,
	// or nil. While the gate sheds, newest is true.
	Foremost(units int64, newest bool) *Waiter[T]
	// Joined and Left report each change to the queue as it happens.
	Joined(w *Waiter[T])
	Left(w *Waiter[T])
	// Admitted reports a waiter that has just left, or else a newcomer.
	Admitted(w *Waiter[T], waited bool)
}

// next returns the waiter to grant when weights up to that one fit, or nil.
func (o *order[T]) next(fits int64) *Waiter[T] {
	o.chooseFirst()
	switch {
	case o.first == nil || o.first.Weight <= fits:
		return o.first
	case !o.mayPass():
		return nil
	}
	return o.foremost(fits)
}

// bound is the bypass bound of the moment.
func (o *order[T]) bound() int {
	if o.strict && o.gathers {
		return 0
	}
	return o.maxBypass
}

func (o *order[T]) mayPass() bool { return o.passes < o.bound() && !o.gathering.isOpen() }

// chooseFirst fills the first place if it is empty. A chooser's order moves with
// each release, so it is always asked. While units gather for a waiter, only a
// higher priority goes before it.
func (o *order[T]) chooseFirst() {
	if o.first != nil && o.chooser == nil {
		return
	}
	w := o.foremost(o.holdable)
	if target := o.gathering.target; target != nil && target.Priority >= w.Priority {
		w = target
	}
	if w != o.first {
		o.first, o.passes = w, 0
	}
}

// setHoldable follows a change of the capacity. The first waiter loses its place if
// it is now too heavy, or if the foremost is one that was too heavy before.
func (o *order[T]) setHoldable(weight int64) {
	before := o.holdable
	o.holdable = weight
	if target := o.gathering.target; target != nil && target.Weight > weight {
		o.gathering.shut()
	}
	if o.first != nil && (o.first.Weight > weight || o.foremost(weight).Weight > before) {
		o.first = nil
	}
}

func (o *order[T]) foremost(units int64) *Waiter[T] {
	if o.chooser != nil {
		return o.chooser.Foremost(units, o.rounds.shedding())
	}
	for _, q := range o.lines {
		if w := q.Foremost(units, o.rounds.shedding()); w != nil {
			return w
		}
	}
	return nil
}

// join queues w, which did not get the units that are available.
func (o *order[T]) join(w *Waiter[T], available int64) {
	if o.first != nil && w.Weight <= o.holdable && o.displacesFirst(w.Priority, available) {
		o.first = nil
	}
	i, found := o.find(w.Priority)
	if !found {
		o.lines = slices.Insert(o.lines, i, o.newLine(w.Priority))
	}
	w.joined = o.rounds.stamp()
	o.lines[i].Push(w)
	o.len++
	if o.chooser != nil {
		o.chooser.Joined(w)
	}
}

func (o *order[T]) displacesFirst(priority int8, available int64) bool {
	if first := o.firstPriority(); priority != first || !o.rounds.shedding() {
		return priority > first
	}
	// A heavy waiter whose turn has come keeps it. Otherwise newer callers would
	// take each unit that comes free, and no bypass bound or gathering could save it.
	guarded := o.bound() != Unbounded || o.gathering.isOpen()
	keepsItsPlace := o.starves(o.first) || guarded && (available > 0 || o.passes > 0)
	return !keepsItsPlace
}

// firstPriority looks at the first waiter itself only when no plan can have it. A caller
// that follows a plan may have woken that waiter, and be using it again.
func (o *order[T]) firstPriority() int8 {
	if o.mayHaveUnholdable() {
		return o.first.Priority
	}
	return o.lines[0].priority
}

// starves reports whether w is a waiter that gathering has to serve in the end.
func (o *order[T]) starves(w *Waiter[T]) bool {
	return o.gathers && (w == o.first && o.passes > 0 || w == o.gathering.target)
}

// loner returns the only waiter of a gate that sheds, if gathering spares it.
func (o *order[T]) loner() *Waiter[T] {
	if o.sheds && o.len == 1 && o.starves(o.lines[0].oldest()) {
		return o.lines[0].oldest()
	}
	return nil
}

// discountLoner starts the rounds afresh, as for an empty queue. Otherwise one waiter
// behind a long holder would keep the gate shedding, and every burst would suffer.
func (o *order[T]) discountLoner() {
	if w := o.loner(); w != nil {
		o.rounds, w.joined = rounds{}, 0
	}
}

// admit accounts for the admission of a waiter or a newcomer, and reports
// whether some may now be overdue.
func (o *order[T]) admit(w *Waiter[T], waited bool, capacity int64, now func() time.Duration) (timeToShed bool) {
	if o.first != nil && w != o.first && w.Priority <= o.first.Priority {
		o.passes = min(o.passes, Unbounded-2) + 1
		if o.gathers {
			o.gathering.pass(o.first, w.Weight, waited, now)
		}
	}
	if w == o.gathering.target {
		o.gathering.succeed(capacity)
	}
	if waited {
		o.remove(w)
	}
	if o.chooser != nil {
		o.chooser.Admitted(w, waited)
	}
	return o.sheds && o.len > 0 && o.rounds.count(w.Weight, capacity) && o.rounds.shedding()
}

func (o *order[T]) remove(w *Waiter[T]) {
	i, _ := o.find(w.Priority)
	o.lines[i].Remove(w)
	o.retireIfEmpty(i)
	if w == o.first {
		o.first = nil
	}
	if w == o.gathering.target {
		o.gathering.shut()
	}
	if o.len--; o.len == 0 {
		o.forget()
	}
	if o.chooser != nil {
		o.chooser.Left(w)
	}
}

// forget ends what an order counts for as long as the queue stands.
func (o *order[T]) forget() { o.gathering, o.rounds = gathering[T]{}, rounds{} }

// remembers reports whether forget may have something to do.
func (o *order[T]) remembers() bool { return o.sheds || o.gathering.passes > 0 }

func (o *order[T]) contains(w *Waiter[T]) bool {
	i, found := o.find(w.Priority)
	return found && o.lines[i].contains(w)
}

// last is the waiter to put out of a full queue.
func (o *order[T]) last() *Waiter[T] { return o.lines[len(o.lines)-1].newest() }

// oldest is the waiter whose max wait runs out first, or nil.
func (o *order[T]) oldest() (oldest *Waiter[T]) {
	for _, q := range o.lines {
		if w := q.oldest(); oldest == nil || w.Since < oldest.Since {
			oldest = w
		}
	}
	return oldest
}

// appendOverdue appends the waiters to shed. Until their grace is over it stops
// at the first that joined before the shedding, as there may be a crowd of those.
func (o *order[T]) appendOverdue(to []*Waiter[T], capacity int64) []*Waiter[T] {
	for _, q := range o.lines {
		for w := range q.newestFirst() {
			overdue := o.rounds.overdue(w.joined, capacity)
			if overdue && !o.starves(w) {
				to = append(to, w)
			} else if overdue {
				w.joined = o.rounds.overdueStamp()
			} else if !w.joined.isLate() {
				break
			}
		}
	}
	return to
}

// appendHeavier appends the waiters that weigh more than units. It does not visit
// a line that is known to have none.
func (o *order[T]) appendHeavier(to []*Waiter[T], units int64) []*Waiter[T] {
	for _, q := range o.lines {
		if q.most <= units {
			continue
		}
		q.most = q.least
		for w := range q.oldestFirst() {
			if w.Weight > units {
				to = append(to, w)
			} else {
				q.most = max(q.most, w.Weight)
			}
		}
	}
	return to
}

// plannable returns up to limit waiters who, while nobody outranks them and none
// leaves, will be first one after another. It stops before the grant that would
// reverse the order.
func (o *order[T]) plannable(limit int, capacity int64) []Slot[T] {
	if o.len == 0 || o.chooser != nil || o.rounds.shedding() || o.gathering.isOpen() || o.mayHaveUnholdable() {
		return nil
	}
	front := o.lines[0].front(limit)
	if o.sheds {
		ahead := o.rounds
		for i, s := range front {
			if ahead.count(s.Weight, capacity); ahead.shedding() {
				return front[:i]
			}
		}
	}
	return front
}

// mayHaveUnholdable errs towards true. The first waiter then need not be the oldest,
// and no caller could tell who is first after a join or a grant.
func (o *order[T]) mayHaveUnholdable() bool {
	for _, q := range o.lines {
		if q.most > o.holdable {
			return true
		}
	}
	return false
}

// catchUp accounts for grants from the start of what plannable returned, and for
// the callers that joined meanwhile. The queue has stood throughout unless it is
// empty now: where that matters, nobody joins an empty queue without the ledger.
func (o *order[T]) catchUp(granted []Slot[T], joined []*Waiter[T], b *Books) {
	if len(granted) > 0 {
		o.lines[0].dropFront(len(granted))
		o.retireIfEmpty(0)
		o.first, o.len = nil, o.len-len(granted)
	}
	if o.sheds {
		for _, s := range granted {
			o.rounds.count(s.Weight, b.Capacity)
		}
	}
	for _, w := range joined {
		o.join(w, b.Available())
	}
	if o.len == 0 {
		o.forget()
	}
	o.chooseFirst()
}

// minWeight returns a weight that no waiter is lighter than.
func (o *order[T]) minWeight() int64 {
	least := int64(math.MaxInt64)
	for _, q := range o.lines {
		least = min(least, q.least)
	}
	return least
}

// find returns where the line of that priority is, or would be. Few gates see
// more than a few priorities.
func (o *order[T]) find(priority int8) (i int, found bool) {
	for i, q := range o.lines {
		if q.priority <= priority {
			return i, q.priority == priority
		}
	}
	return len(o.lines), false
}

func (o *order[T]) newLine(priority int8) *Line[T] {
	if len(o.emptied) == 0 {
		return &Line[T]{priority: priority}
	}
	q := o.emptied[0]
	o.emptied = slices.Delete(o.emptied, 0, 1)
	q.priority = priority
	return q
}

func (o *order[T]) retireIfEmpty(i int) {
	q := o.lines[i]
	if q.len > 0 {
		return
	}
	o.lines = slices.Delete(o.lines, i, i+1)
	if len(o.emptied) < linesKept && cap(q.slots) <= usualSlots {
		o.emptied = append(o.emptied, q)
	}
}
