package ledger

import (
	"iter"
	"math"
	"math/bits"
)

const (
	firstSlots = 4              // a line starts small, as a bulkhead may have one for each key
	usualSlots = 64             // a short queue of this size seldom has to move
	vacant     = math.MaxUint64 // heavier than any int64
)

// A Slot is a place in a line. It repeats the weight because a caller with a
// stale plan may read it after the waiter has been reused.
type Slot[T any] struct {
	Weight int64
	Waiter *Waiter[T]
}

// A Line holds waiters in arrival order. A waiter is in one line at most. The zero
// Line is empty.
type Line[T any] struct {
	priority int8
	planned  bool // front has been called

	// slots is written once per element, since plans share parts of it with
	// callers. Making room means moving to a new array.
	slots []Slot[T]
	head  int // the oldest waiter's slot, or len(slots)
	tail  int // the newest waiter's slot, if there is one
	len   int

	// older links a slot to an earlier one, with only vacant slots between. Without
	// it, serving the newest first would cross the same vacancies again and again.
	older []int32

	weights     tree
	least, most int64 // no waiter is lighter, and none is heavier

	elders *elders // nil unless a waiter with an age has been in the line
}

func (q *Line[T]) occupied(i int) bool { return *q.weights.leaf(i) != vacant }

func (q *Line[T]) oldest() *Waiter[T] { return q.slots[q.head].Waiter }

func (q *Line[T]) newest() *Waiter[T] { return q.slots[q.tail].Waiter }

// Len returns the number of waiters.
func (q *Line[T]) Len() int { return q.len }

// Least returns a weight that no waiter is lighter than. A search that finds nobody
// raises it above the units that were searched for.
func (q *Line[T]) Least() int64 { return q.least }

// Push adds the newest waiter.
func (q *Line[T]) Push(w *Waiter[T]) {
	if len(q.slots) == cap(q.slots) {
		q.makeRoom()
	}
	i := len(q.slots)
	w.slot = int32(i)
	q.slots = append(q.slots, Slot[T]{w.Weight, w})
	q.older[i], q.tail = int32(q.tail), i
	*q.weights.leaf(i) = uint64(w.Weight)
	if q.len == 0 {
		q.least, q.most = w.Weight, w.Weight
	}
	q.least, q.most = min(q.least, w.Weight), max(q.most, w.Weight)
	q.len++
	if w.Age > 0 && q.elders == nil {
		q.elders = new(elders)
	}
}

// makeRoom grows a gate's line towards the usual size even while it is short. A
// bulkhead's lines, which are never planned, stay as small as they can.
func (q *Line[T]) makeRoom() {
	if q.planned {
		q.move(min(2*cap(q.slots), usualSlots))
	} else {
		q.move(firstSlots)
	}
}

func (q *Line[T]) contains(w *Waiter[T]) bool {
	i := int(w.slot)
	return i < len(q.slots) && q.slots[i].Waiter == w && q.occupied(i)
}

// Remove vacates a waiter's slot. No other waiter moves.
func (q *Line[T]) Remove(w *Waiter[T]) {
	i := int(w.slot)
	*q.weights.leaf(i) = vacant
	q.len--
	q.advanceHead()
	if i == q.tail {
		q.tail = q.before(i)
	}
}

// dropFront vacates the first n slots of what front returned. It does not touch
// their waiters, who have been woken and may be in use again.
func (q *Line[T]) dropFront(n int) {
	for i := range n {
		*q.weights.leaf(q.head + i) = vacant
	}
	q.head += n
	q.len -= n
	q.advanceHead()
}

func (q *Line[T]) advanceHead() {
	for q.head < len(q.slots) && !q.occupied(q.head) {
		q.head++
	}
}

// before returns the occupied slot before i, or less than head if there is none.
func (q *Line[T]) before(i int) int {
	for int(q.older[i]) >= q.head && !q.occupied(int(q.older[i])) {
		q.older[i] = q.older[q.older[i]]
	}
	return int(q.older[i])
}

// oldestFirst yields the waiters. The loop may remove them.
func (q *Line[T]) oldestFirst() iter.Seq[*Waiter[T]] {
	return func(yield func(*Waiter[T]) bool) {
		for i := q.head; i < len(q.slots); i++ {
			if q.occupied(i) && !yield(q.slots[i].Waiter) {
				return
			}
		}
	}
}

func (q *Line[T]) newestFirst() iter.Seq[*Waiter[T]] {
	return func(yield func(*Waiter[T]) bool) {
		for i := q.tail; q.len > 0 && i >= q.head && yield(q.slots[i].Waiter); {
			i = q.before(i)
		}
	}
}

// front returns the oldest waiters, up to the limit or the first vacancy.
func (q *Line[T]) front(limit int) []Slot[T] {
	q.planned = true
	end := min(len(q.slots), q.head+limit)
	if hasVacancies := q.head+q.len < len(q.slots); hasVacancies {
		for i := q.head; i < end; i++ {
			if !q.occupied(i) {
				end = i
			}
		}
	}
	return q.slots[q.head:end]
}

// Foremost returns the oldest or the newest waiter that weighs at most units, or nil.
// A greater age goes before the newest. The line must not be empty.
func (q *Line[T]) Foremost(units int64, newest bool) *Waiter[T] {
	end := q.slots[q.head]
	if newest {
		if q.elders != nil {
			if w := q.eldest(units); w != nil {
				return w
			}
		}
		end = q.slots[q.tail]
	}
	switch {
	case end.Weight <= units:
		return end.Waiter
	case units < q.least:
		return nil
	}
	i, found := q.weights.find(uint64(units), len(q.slots), newest)
	q.least = int64(q.weights.least())
	if !found {
		return nil
	}
	return q.slots[i].Waiter
}

// weigh returns the waiters' units, up to math.MaxInt64, and makes least and most
// exact. It visits the waiters only if their weights may differ.
func (q *Line[T]) weigh() (units int64) {
	if q.least == q.most && q.most <= math.MaxInt64/int64(q.len) {
		return q.most * int64(q.len)
	}
	q.least, q.most = math.MaxInt64, 0
	for w := range q.oldestFirst() {
		q.least, q.most = min(q.least, w.Weight), max(q.most, w.Weight)
		units = saturatingAdd(units, w.Weight)
	}
	return units
}

func saturatingAdd(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }

// Trim gives memory back once most of the array is vacant, and returns its size.
func (q *Line[T]) Trim() (slots int) {
	if cap(q.slots) > usualSlots && q.len < cap(q.slots)/8 {
		q.move(usualSlots)
	}
	return cap(q.slots)
}

// move takes the waiters to a new array of at least that size, which they fill
// by at most half.
func (q *Line[T]) move(size int) {
	size = 1 << bits.Len(uint(max(size, firstSlots, 2*q.len)-1))
	slots := make([]Slot[T], 0, size)
	for i := q.head; i < len(q.slots); i++ {
		if q.occupied(i) {
			q.slots[i].Waiter.slot = int32(len(slots))
			slots = append(slots, q.slots[i])
		}
	}
	q.slots, q.head, q.tail = slots, 0, len(slots)-1
	if q.elders != nil {
		*q.elders = elders{} // they go by slot
	}

	if len(q.older) != size {
		q.older = make([]int32, size)
	}
	q.weights.reset(size)
	for i, s := range slots {
		q.older[i] = int32(i - 1)
		*q.weights.leaf(i) = uint64(s.Weight)
	}
}
