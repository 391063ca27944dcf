package bulkhead

import (
	"math"

	"github.com/permitgate/permitgate/bulkhead/internal/fair"
	"github.com/permitgate/permitgate/internal/ledger"
)

// freePasses is how many unfair passes a standing queue allows, so that a brief one
// leaves no unit idle. They are not counted for each waiter: a heavy key that gets
// its own units back would start the count again before it could gain any.
const freePasses = 16

// shares is the [ledger.Chooser] of a total with fair shares.
type shares struct {
	queue        fair.Queue[call]
	first        *call // as the ledger last chose, or nil
	unfairPasses int   // since the queue was last empty
}

// update follows a change to a desk's admitted units or share. s may be nil.
func (s *shares) update(d *desk) {
	if s != nil {
		s.queue.Set(&d.claim, d.admitted, max(1, d.share))
	}
}

func (s *shares) Foremost(units int64, newest bool) *waiter {
	c := s.queue.First(units, newest)
	if units == math.MaxInt64 { // the ledger is choosing its first waiter
		s.first = c
	}
	if c == nil || s.keepsFrom(c) {
		return nil
	}
	return &c.Waiter
}

func (s *shares) Joined(w *waiter) {
	if s.queue.Empty() {
		s.unfairPasses = 0
	}
	c := w.Call
	s.queue.Add(&c.desk.claim, &c.place, c, c.Weight, c.Priority)
}

func (s *shares) Left(w *waiter, granted bool) {
	s.queue.Remove(&w.Call.place)
	if granted {
		s.admit(w.Call)
	}
	if w.Call == s.first {
		s.first = nil
	}
}

func (s *shares) admit(c *call) {
	if s.passesUnfairly(c) {
		s.unfairPasses++
	}
	c.desk.admitted += c.Weight
	s.update(c.desk)
}

// passesUnfairly reports whether c would take free units ahead of the first
// waiter, although its key already holds as much as that waiter's would.
func (s *shares) passesUnfairly(c *call) bool {
	first := s.first
	return first != nil && c != first && c.Priority <= first.Priority && c.desk.claim.HoldsAsMuchAs(&first.desk.claim, first.Weight)
}

func (s *shares) keepsFrom(c *call) bool { return s.unfairPasses >= freePasses && s.passesUnfairly(c) }

// acquire is the ledger's Acquire, which does not ask its chooser about a
// newcomer that fits.
func (s *shares) acquire(total *ledger.Ledger[*call], c *call) {
	tally := total.Tally()
	switch admitted, _ := tally.Judge(c.Weight, c.Priority, c.asked.mayWait); {
	case admitted && s.keepsFrom(c):
		// With the free units hidden it queues or is refused, as the ledger sees fit.
		total.Withheld = total.Available()
		defer total.Refill(total.Withheld)
	case admitted:
		s.admit(c)
	}
	total.Acquire(&c.Waiter, c.asked.mayWait)
}
