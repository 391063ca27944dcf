package bulkhead

import (
	"container/heap"
	"slices"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/clock"
)

// limitWait makes a call due within d from now, unless d is 0.
func (b *books) limitWait(c *call, d time.Duration) {
	if d == 0 {
		return
	}
	if due := clock.After(clock.Now(), d); c.maxWait.place == 0 || due < c.maxWait.due {
		b.maxWaits.set(&c.maxWait, due)
	}
}

// expire ends the waits that have run out.
func (b *books) expire() {
	if len(b.maxWaits) == 0 {
		return
	}
	for now := clock.Now(); b.maxWaits.first() <= now; {
		b.leave(b.maxWaits[0].call, permitgate.ErrWaitTimeout)
	}
}

// advance brings the ledgers that gather units for a heavy waiter up to the present.
func (b *books) advance() {
	if b.nextGathering() == clock.Never {
		return
	}
	now := clock.Now()
	if b.total != nil {
		b.total.Advance()
	}
	for b.gatherings.first() <= now {
		d := b.gatherings[0].desk
		d.Advance()
		b.collect(d)
	}
	b.settle()
}

func (b *books) nextGathering() time.Duration {
	if b.total == nil {
		return b.gatherings.first()
	}
	return min(b.gatherings.first(), b.total.Due())
}

func (b *books) nextDue() time.Duration { return min(b.maxWaits.first(), b.nextGathering()) }

// A deadline is when a call or a desk next needs the actor.
type deadline struct {
	due   time.Duration
	place int // in its heap, from 1; 0 while it has none
	call  *call
	desk  *desk
}

// deadlines is a heap. One max wait spans both stages, so neither's queue is in the
// order that its waiters fall due.
type deadlines []*deadline

// set adds or moves a deadline, or removes it for clock.Never.
func (h *deadlines) set(d *deadline, due time.Duration) {
	moved := due != d.due
	switch d.due = due; {
	case d.place == 0 && due != clock.Never:
		heap.Push(h, d)
	case d.place == 0:
	case due == clock.Never:
		heap.Remove(h, d.place-1)
	case moved:
		heap.Fix(h, d.place-1)
	}
}

func (h *deadlines) first() time.Duration {
	if len(*h) == 0 {
		return clock.Never
	}
	return (*h)[0].due
}

func (h *deadlines) Len() int { return len(*h) }

// Less puts calls that fall due together in the order of their arrival.
func (h *deadlines) Less(i, j int) bool {
	x, y := (*h)[i], (*h)[j]
	if x.due == y.due && x.call != nil {
		return x.call.arrival < y.call.arrival
	}
	return x.due < y.due
}

func (h *deadlines) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].place, s[j].place = i+1, j+1
}

func (h *deadlines) Push(d any) {
	*h = append(*h, d.(*deadline))
	d.(*deadline).place = len(*h)
}

func (h *deadlines) Pop() any {
	last := len(*h) - 1
	d := (*h)[last]
	d.place, *h = 0, slices.Delete(*h, last, last+1)
	if cap(*h) > inboxSize && len(*h) < cap(*h)/4 {
		*h = append(deadlines(nil), *h...)
	}
	return d
}
