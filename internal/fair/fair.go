// Package fair orders the waiters of several keys so that the units held come
// to be divided max-min fairly. It only orders: when to grant is for a ledger.
//
// The order is by priority, then by the units that the key holds for its share,
// fewest first. Among keys that are level, the one that has waited longest at
// that level goes first, so that a long backlog earns a key nothing.
package fair

import (
	"cmp"
	"math/bits"
	"slices"
	"time"

	"github.com/permitgate/permitgate/internal/ledger"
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
	inLane ledger.Waiter[*W]
	lane   *lane[W]
}

// A lane is the waiters of one key at one priority, of which it has at least
// one. They move as one when the key's units change.
type lane[W any] struct {
	key      *Key[W]
	priority int8
	waiters  ledger.Line[*W]
	lightest int64 // the waiters' Least, as the tree last heard of it
	node[W]
}

func (t *lane[W]) before(other *lane[W]) bool {
	if t.priority != other.priority {
		return t.priority > other.priority
	}
	x, y := t.key, other.key
	if order := x.compare(y); order != 0 {
		return order < 0
	}
	return x.turn < y.turn
}

// compare multiplies out the two fractions, in 128 bits so that it is exact.
func (k *Key[W]) compare(other *Key[W]) int {
	high, low := bits.Mul64(uint64(k.held), uint64(other.share))
	otherHigh, otherLow := bits.Mul64(uint64(other.held), uint64(k.share))
	if high != otherHigh {
		return cmp.Compare(high, otherHigh)
	}
	return cmp.Compare(low, otherLow)
}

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

// A Call is what the queue knows of a waiter.
type Call struct {
	Weight   int64
	Priority int8
	Age      ledger.Age
	Began    time.Duration // when its request did
}

// Add puts a waiter behind the others of its key and priority.
func (q *Queue[W]) Add(k *Key[W], p *Place[W], waiter *W, c Call) {
	weight, priority := c.Weight, c.Priority
	if len(k.lanes) == 0 {
		q.sendBack(k)
	}
	var l *lane[W]
	if i := slices.IndexFunc(k.lanes, func(l *lane[W]) bool { return l.priority == priority }); i >= 0 {
		l = k.lanes[i]
		if weight < l.lightest {
			q.setLightest(l, weight)
		}
	} else {
		if l, q.spare = q.spare, nil; l == nil {
			l = new(lane[W])
		}
		l.key, l.priority, l.lightest = k, priority, weight
		k.lanes = append(k.lanes, l)
		q.lanes = q.lanes.with(l)
	}
	*p = Place[W]{inLane: ledger.Waiter[*W]{Call: waiter, Weight: weight, Age: c.Age, Since: c.Began}, lane: l}
	l.waiters.Push(&p.inLane)
}

// Remove takes a waiter out.
func (q *Queue[W]) Remove(p *Place[W]) {
	l := p.lane
	l.waiters.Remove(&p.inLane)
	l.waiters.Trim()
	*p = Place[W]{}
	if l.waiters.Len() == 0 {
		q.lanes = q.lanes.without(l)
		l.key.lanes = slices.DeleteFunc(l.key.lanes, func(other *lane[W]) bool { return other == l })
		l.key, l.node, q.spare = nil, node[W]{}, l
	}
}

// An Order says who goes first within a key and a priority.
type Order uint8

// The orders.
const (
	Oldest   Order = iota // the waiter that came first
	Newest                // the waiter of the greatest age, and of those the one that came last
	Earliest              // the waiter whose request began first
)

// First returns the foremost waiter that weighs at most units, or nil.
func (q *Queue[W]) First(units int64, order Order) *W {
	for {
		l := q.lanes.firstWithin(units)
		if l == nil {
			return nil
		}
		var w *ledger.Waiter[*W]
		if order == Earliest {
			w = l.waiters.Earliest(units)
		} else {
			w = l.waiters.Foremost(units, order == Newest)
		}
		if w != nil {
			return w.Call
		}
		q.setLightest(l, l.waiters.Least())
	}
}

func (q *Queue[W]) setLightest(l *lane[W], weight int64) {
	q.lanes = q.lanes.without(l)
	l.lightest = weight
	q.lanes = q.lanes.with(l)
}
