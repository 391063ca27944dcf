package ledger

import (
	"math"
	"slices"
)

const (
	unbounded = math.MaxInt // the bypass bound that never runs out, and so is never counted
	linesKept = 2
)

// An order is the queue and its order of service: by priority, then oldest
// first, or newest first while the gate sheds (rules 5, 6, 17 and 18).
type order[T any] struct {
	maxBypass int
	sheds     bool
	chooser   Chooser[T] // nil, except in a bulkhead with fair shares

	lines   []*line[T] // none is empty; highest priority first
	emptied []*line[T] // kept for the next priority to come
	len     int

	first      *Waiter[T] // nil from when it goes until chooseFirst
	passesLeft int        // admissions that may still pass it
	rounds     rounds     // zero while nobody waits, and unless sheds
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
	Left(w *Waiter[T], granted bool)
}

// next returns the waiter to grant with that many units available, or nil.
func (o *order[T]) next(available int64) *Waiter[T] {
	o.chooseFirst()
	switch {
	case o.first == nil || o.first.Weight <= available:
		return o.first
	case o.passesLeft == 0:
		return nil
	}
	return o.foremost(available)
}

// chooseFirst fills the first place if it is empty. A chooser's order moves with
// each release, so it is always asked.
func (o *order[T]) chooseFirst() {
	if o.first != nil && o.chooser == nil {
		return
	}
	if w := o.foremost(math.MaxInt64); w != o.first {
		o.first, o.passesLeft = w, o.maxBypass
	}
}

func (o *order[T]) foremost(units int64) *Waiter[T] {
	if o.chooser != nil {
		return o.chooser.Foremost(units, o.rounds.shedding())
	}
	for _, q := range o.lines {
		if w := q.foremost(units, o.rounds.shedding()); w != nil {
			return w
		}
	}
	return nil
}

// join queues w, which did not get the units that are available.
func (o *order[T]) join(w *Waiter[T], available int64) {
	if o.first != nil && o.displacesFirst(w.Priority, available) {
		o.first = nil
	}
	i, found := o.find(w.Priority)
	if !found {
		o.lines = slices.Insert(o.lines, i, o.newLine(w.Priority))
	}
	w.joined = o.rounds.stamp()
	o.lines[i].push(w)
	o.len++
	if o.chooser != nil {
		o.chooser.Joined(w)
	}
}

func (o *order[T]) displacesFirst(priority int8, available int64) bool {
	if highest := o.lines[0].priority; priority != highest || !o.rounds.shedding() {
		return priority > highest
	}
	// A heavy waiter whose turn has come keeps it. Otherwise newer callers would
	// take each unit that it gathers, and no bypass bound could save it.
	gathering := o.maxBypass != unbounded && (available > 0 || o.passesLeft < o.maxBypass)
	return !gathering
}

// admit accounts for the admission of a waiter or a newcomer, and reports
// whether some may now be overdue.
func (o *order[T]) admit(w *Waiter[T], waited bool, capacity int64) (timeToShed bool) {
	if o.first != nil && w != o.first && w.Priority <= o.first.Priority && o.maxBypass != unbounded {
		o.passesLeft--
	}
	if waited {
		o.remove(w, true)
	}
	return o.sheds && o.len > 0 && o.rounds.count(w.Weight, capacity) && o.rounds.shedding()
}

func (o *order[T]) remove(w *Waiter[T], granted bool) {
	i, _ := o.find(w.Priority)
	o.lines[i].remove(w)
	o.retireIfEmpty(i)
	if w == o.first {
		o.first = nil
	}
	if o.len--; o.len == 0 {
		o.rounds = rounds{}
	}
	if o.chooser != nil {
		o.chooser.Left(w, granted)
	}
}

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
			if o.rounds.overdue(w.joined, capacity) {
				to = append(to, w)
			} else if !w.joined.late {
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
	if o.len == 0 || o.rounds.shedding() {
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

// catchUp accounts for grants from the start of what plannable returned, and for
// the callers that joined meanwhile. The queue has stood throughout unless it is
// empty now: under shedding nobody joins an empty queue without the ledger.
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
		o.rounds = rounds{}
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

func (o *order[T]) newLine(priority int8) *line[T] {
	if len(o.emptied) == 0 {
		return &line[T]{priority: priority}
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
