package actor

import (
	"iter"
	"math"
	"math/bits"
)

const (
	minSlots = 64
	vacant   = math.MaxUint64 // heavier than any int64
)

// A slot is a place in the queue. It repeats the weight because a caller with
// a stale epoch may read it after the request has been reused.
type slot struct {
	weight int64
	waiter *request
}

// A queue holds waiters in arrival order. The zero queue is empty.
type queue struct {
	// slots is written once per element, since epochs share parts of it with
	// callers. Making room means moving to a new array.
	slots []slot

	// lightest is a binary tree over slots, with its root at 1 and the leaf of
	// slot i at cap(slots)+i. A leaf is its waiter's weight, or vacant. A node
	// is a lower bound on the leaves below it: removal leaves the nodes stale,
	// so that it takes constant time, and the next search mends them.
	lightest []uint64

	head int // the oldest waiter's slot, or len(slots)
	len  int
}

func (q *queue) leaf(i int) *uint64 { return &q.lightest[cap(q.slots)+i] }

func (q *queue) occupied(i int) bool { return *q.leaf(i) != vacant }

func (q *queue) oldest() slot { return q.slots[q.head] }

func (q *queue) push(waiter *request, weight int64) {
	if len(q.slots) == cap(q.slots) {
		q.compact()
	}
	waiter.slot = len(q.slots)
	q.slots = append(q.slots, slot{weight, waiter})
	q.len++
	for node := cap(q.slots) + waiter.slot; node > 0 && q.lightest[node] > uint64(weight); node /= 2 {
		q.lightest[node] = uint64(weight)
	}
}

// remove vacates an occupied slot. No other waiter moves.
func (q *queue) remove(i int) slot {
	*q.leaf(i) = vacant
	q.len--
	for q.head < len(q.slots) && !q.occupied(q.head) {
		q.head++
	}
	return q.slots[i]
}

func (q *queue) contains(waiter *request) bool {
	i := waiter.slot
	return i < len(q.slots) && q.slots[i].waiter == waiter && q.occupied(i)
}

// all yields the occupied slots, oldest first. The loop may remove them.
func (q *queue) all() iter.Seq2[int, slot] {
	return func(yield func(int, slot) bool) {
		for i := q.head; i < len(q.slots); i++ {
			if q.occupied(i) && !yield(i, q.slots[i]) {
				return
			}
		}
	}
}

// front returns the oldest waiters, up to the limit or the first vacancy.
func (q *queue) front(limit int) []slot {
	end := q.head
	for last := min(len(q.slots), q.head+limit); end < last && q.occupied(end); {
		end++
	}
	return q.slots[q.head:end]
}

// minWeight returns a weight that no waiter is lighter than.
func (q *queue) minWeight() int64 {
	if q.len == 0 {
		return math.MaxInt64
	}
	return int64(q.lightest[1])
}

// firstFit finds the oldest waiter that weighs at most units.
func (q *queue) firstFit(units int64) (i int, found bool) {
	if q.len == 0 || units < 0 {
		return 0, false
	}
	return q.search(1, uint64(units))
}

func (q *queue) search(node int, units uint64) (i int, found bool) {
	if q.lightest[node] > units {
		return 0, false
	}
	if node >= cap(q.slots) {
		return node - cap(q.slots), true
	}
	left, right := 2*node, 2*node+1
	if i, found = q.search(left, units); !found {
		i, found = q.search(right, units)
	}
	q.lightest[node] = min(q.lightest[left], q.lightest[right])
	return i, found
}

// trim gives memory back once most of the array is vacant.
func (q *queue) trim() (shrunk bool) {
	if shrunk = cap(q.slots) > minSlots && q.len < cap(q.slots)/8; shrunk {
		q.compact()
	}
	return shrunk
}

// compact moves the waiters to an array that they fill by at most half.
func (q *queue) compact() {
	size := 1 << bits.Len(uint(max(minSlots, 2*q.len)-1))
	slots := make([]slot, 0, size)
	for _, s := range q.all() {
		s.waiter.slot = len(slots)
		slots = append(slots, s)
	}
	q.slots, q.head = slots, 0

	if len(q.lightest) != 2*size {
		q.lightest = make([]uint64, 2*size)
	}
	for i := range size {
		*q.leaf(i) = vacant
	}
	for i, s := range slots {
		*q.leaf(i) = uint64(s.weight)
	}
	for node := size - 1; node > 0; node-- {
		q.lightest[node] = min(q.lightest[2*node], q.lightest[2*node+1])
	}
}
