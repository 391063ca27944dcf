package bulkhead

import (
	"cmp"
	"container/heap"
	"math"
	"slices"
	"time"
)

const never = time.Duration(math.MaxInt64)

// deadlines is a heap of the waiters that have a max wait. One max wait spans
// both stages, so neither's queue is in the order that its waiters fall due.
type deadlines []*call

// limit makes a call due within d from now, unless d is 0.
func (h *deadlines) limit(c *call, now, d time.Duration) {
	due := now + min(d, never-now)
	switch {
	case d == 0:
	case c.dueAt == 0:
		c.due = due
		heap.Push(h, c)
	case due < c.due:
		c.due = due
		heap.Fix(h, int(c.dueAt)-1)
	}
}

func (h *deadlines) forget(c *call) {
	if c.dueAt != 0 {
		heap.Remove(h, int(c.dueAt)-1)
	}
}

func (h *deadlines) first() time.Duration {
	if len(*h) == 0 {
		return never
	}
	return (*h)[0].due
}

func (h *deadlines) Len() int { return len(*h) }

func (h *deadlines) Less(i, j int) bool {
	x, y := (*h)[i], (*h)[j]
	return cmp.Or(cmp.Compare(x.due, y.due), cmp.Compare(x.arrival, y.arrival)) < 0
}

func (h *deadlines) Swap(i, j int) {
	s := *h
	s[i], s[j] = s[j], s[i]
	s[i].dueAt, s[j].dueAt = int32(i+1), int32(j+1)
}

func (h *deadlines) Push(c any) {
	*h = append(*h, c.(*call))
	c.(*call).dueAt = int32(len(*h))
}

func (h *deadlines) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	c.dueAt, *h = 0, slices.Delete(*h, last, last+1)
	if cap(*h) > inboxSize && len(*h) < cap(*h)/4 {
		*h = append(deadlines(nil), *h...)
	}
	return c
}

// An alarm is the actor's clock, and its one timer.
type alarm struct {
	origin time.Time
	timer  *time.Timer
	due    time.Duration // 0 while it is off
}

func (a *alarm) now() time.Duration { return time.Since(a.origin) }

// set makes the alarm ring no later than due. It may ring early, since moving it
// on for each waiter that is granted would cost more.
func (a *alarm) set(now, due time.Duration) {
	switch {
	case due == never:
		if a.due != 0 {
			a.timer.Stop()
		}
		a.due = 0
	case a.timer == nil:
		a.timer, a.due = time.NewTimer(due-a.now()), due
	case due < a.due || a.due <= now:
		a.timer.Reset(due - a.now())
		a.due = due
	}
}

func (a *alarm) rings() <-chan time.Time {
	if a.due == 0 {
		return nil
	}
	return a.timer.C
}
