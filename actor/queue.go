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
	// is a lower bound on the indexed leaves below it. Only a search updates
	// the nodes, so leaving takes constant time, and a gate whose weights are
	// equal never pays for them.
	lightest []uint64
	indexed  int // the slots before this one are accounted for in the nodes

	least int64 // no waiter is lighter
	head  int   // the oldest waiter's slot, or len(slots)
	len   int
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
	*q.leaf(waiter.slot) = uint64(weight)
	if q.len == 0 || weight < q.least {
		q.least = weight
	}
	q.len++
}

// remove vacates an occupied slot. No other waiter moves.
func (q *queue) remove(i int) slot {
	*q.leaf(i) = vacant
	q.len--
	q.advanceHead()
	return q.slots[i]
}

// dropFront vacates the first n slots of what front returned.
func (q *queue) dropFront(n int) {
	for i := range n {
		*q.leaf(q.head + i) = vacant
	}
	q.head += n
	q.len -= n
	q.advanceHead()
}

func (q *queue) advanceHead() {
	for q.head < len(q.slots) && !q.occupied(q.head) {
		q.head++
	}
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
	return q.least
}

// firstFit finds the oldest waiter that weighs at most units.
func (q *queue) firstFit(units int64) (i int, found bool) {
	if q.len == 0 || units < q.least {
		return 0, false
	}
	for ; q.indexed < len(q.slots); q.indexed++ {
		weight := *q.leaf(q.indexed)
		for node := (cap(q.slots) + q.indexed) / 2; node > 0 && q.lightest[node] > weight; node /= 2 {
			q.lightest[node] = weight
		}
	}
	i, found = q.search(1, uint64(units))
	q.least = int64(q.lightest[1])
	return i, found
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
	q.slots, q.head, q.indexed = slots, 0, 0

	if len(q.lightest) != 2*size {
		q.lightest = make([]uint64, 2*size)
	}
	for node := range q.lightest {
		q.lightest[node] = vacant
	}
	for i, s := range slots {
		*q.leaf(i) = uint64(s.weight)
	}
}
