// Package fair orders the waiters of several keys so that the units held come
// to be divided max-min fairly. It only orders: when to grant is for a ledger.
//
// The order is by priority, then by the units that the key holds for its share,
// fewest first. Among keys that are level, the one that has waited longest at
// that level goes first, so that a long backlog earns a key nothing.
package fair

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
)

// A Queue is waiters of type W, in that order. The zero Queue is empty.
type Queue[W any] struct {
	lanes *lane[W] // the root of the tree
	spare *lane[W] // saves an allocation when one lane empties as another starts
	turns uint64
}

// A Key is one claimant. It needs [Queue.Set] before its first waiter.
type Key[W any] struct {
	held, share int64
	turn        uint64     // when it began to wait, or last changed
	lanes       []*lane[W] // one for each priority at which it waits
}

// A Place is a waiter's part of the queue, to be kept in the waiter.
type Place[W any] struct {
	waiter     *W
	weight     int64
	lane       *lane[W]
	prev, next *Place[W]
}

// A lane is the waiters of one key at one priority, of which it has at least
// one. They move as one when the key's units change.
type lane[W any] struct {
	key            *Key[W]
	priority       int8
	oldest, newest *Place[W]
	lightest       int64 // no waiter is lighter; a search that it misleads raises it
	node[W]
}

func (t *lane[W]) before(other *lane[W]) bool {
	if t.priority != other.priority {
		return t.priority > other.priority
	}
	x, y := t.key, other.key
	if order := x.compare(y, 0); order != 0 {
		return order < 0
	}
	return x.turn < y.turn
}

// HoldsAsMuchAs reports whether k holds, for its share, at least what the other
// would with that many more units.
func (k *Key[W]) HoldsAsMuchAs(other *Key[W], more int64) bool { return k.compare(other, more) >= 0 }

// compare multiplies out the two fractions, in 128 bits so that it is exact.
func (k *Key[W]) compare(other *Key[W], more int64) int {
	high, low := bits.Mul64(uint64(k.held), uint64(other.share))
	otherHigh, otherLow := bits.Mul64(uint64(other.held)+uint64(more), uint64(k.share))
	if high != otherHigh {
		return cmp.Compare(high, otherHigh)
	}
	return cmp.Compare(low, otherLow)
}

// Empty reports whether nobody waits.
func (q *Queue[W]) Empty() bool { return q.lanes == nil }

// Set records the units that a key holds, and its share of at least 1.
func (q *Queue[W]) Set(k *Key[W], held, share int64) {
	if held == k.held && share == k.share {
		return
	}
	for _, l := range k.lanes {
		q.lanes = q.lanes.without(l)
	}
	if held != k.held {
		q.sendBack(k)
	}
	k.held, k.share = held, share
	for _, l := range k.lanes {
		q.lanes = q.lanes.with(l)
	}
}

func (q *Queue[W]) sendBack(k *Key[W]) {
	q.turns++
	k.turn = q.turns
}

// Add puts a waiter behind the others of its key and priority.
func (q *Queue[W]) Add(k *Key[W], p *Place[W], waiter *W, weight int64, priority int8) {
	if len(k.lanes) == 0 {
		q.sendBack(k)
	}
	var l *lane[W]
	if i := slices.IndexFunc(k.lanes, func(l *lane[W]) bool { return l.priority == priority }); i >= 0 {
		l = k.lanes[i]
		l.newest.next = p
		if weight < l.lightest {
			q.setLightest(l, weight)
		}
	} else {
		if l, q.spare = q.spare, nil; l == nil {
			l = new(lane[W])
		}
		*l = lane[W]{key: k, priority: priority, oldest: p, lightest: weight}
		k.lanes = append(k.lanes, l)
		q.lanes = q.lanes.with(l)
	}
	*p = Place[W]{waiter: waiter, weight: weight, lane: l, prev: l.newest}
	l.newest = p
}

// Remove takes a waiter out.
func (q *Queue[W]) Remove(p *Place[W]) {
	l := p.lane
	if p.prev != nil {
		p.prev.next = p.next
	} else {
		l.oldest = p.next
	}
	if p.next != nil {
		p.next.prev = p.prev
	} else {
		l.newest = p.prev
	}
	*p = Place[W]{}
	if l.oldest == nil {
		q.lanes = q.lanes.without(l)
		l.key.lanes = slices.DeleteFunc(l.key.lanes, func(other *lane[W]) bool { return other == l })
		*l = lane[W]{}
		q.spare = l
	}
}

// First returns the foremost waiter that weighs at most units, or nil. Within a
// key and priority that is the oldest, or else the newest.
func (q *Queue[W]) First(units int64, newestFirst bool) *W {
	for {
		l := q.lanes.firstWithin(units)
		if l == nil {
			return nil
		}
		lightest := int64(math.MaxInt64)
		for p := pick(newestFirst, l.newest, l.oldest); p != nil; p = pick(newestFirst, p.prev, p.next) {
			if p.weight <= units {
				return p.waiter
			}
			lightest = min(lightest, p.weight)
		}
		q.setLightest(l, lightest)
	}
}

func pick[T any](first bool, x, y T) T {
	if first {
		return x
	}
	return y
}

func (q *Queue[W]) setLightest(l *lane[W], weight int64) {
	q.lanes = q.lanes.without(l)
	l.lightest = weight
	q.lanes = q.lanes.with(l)
}
