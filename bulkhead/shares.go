package bulkhead

import (
	"math"

	"github.com/permitgate/permitgate/bulkhead/internal/fair"
	"github.com/permitgate/permitgate/internal/ledger"
)

// freePasses is how many admissions may pass the first waiter before its units
// are kept from richer keys. Some keep units in use through a short wait.
const freePasses = 16

// shares is the [ledger.Chooser] of a total with fair shares.
type shares struct {
	queue  fair.Queue[call]
	first  *call // as the ledger last chose, or nil
	passes int   // admissions ahead of it, of its priority or below
}

// update follows a change to a desk's admitted units or share. s may be nil.
func (s *shares) update(d *desk) {
	if s != nil {
		s.queue.Set(&d.claim, d.admitted, max(1, d.share))
	}
}

func (s *shares) Foremost(units int64, newest bool) *waiter {
	c := s.queue.First(units, newest)
	if units == math.MaxInt64 && c != s.first {
		s.first, s.passes = c, 0
	}
	if c == nil || s.keepsFrom(c) {
		return nil
	}
	return &c.Waiter
}

func (s *shares) Joined(w *waiter) {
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
	if s.wouldPass(c) {
		s.passes++
	}
	c.desk.admitted += c.Weight
	s.update(c.desk)
}

func (s *shares) wouldPass(c *call) bool {
	return s.first != nil && c != s.first && c.Priority <= s.first.Priority
}

// keepsFrom reports whether the free units are being gathered for the first
// waiter, and are no part of the share of c's key.
func (s *shares) keepsFrom(c *call) bool {
	return s.passes >= freePasses && s.wouldPass(c) && c.desk.claim.HoldsAsMuchAs(&s.first.desk.claim, s.first.Weight)
}

// acquire is the ledger's Acquire, which does not ask its chooser about a
// newcomer that fits.
func (s *shares) acquire(total *ledger.Ledger[*call], c *call) {
	tally := total.Tally()
	switch admitted, _ := tally.Judge(c.Weight, c.Priority, c.asked.mayWait); {
	case admitted && s.keepsFrom(c):
		total.Withheld = total.Available()
		defer total.Refill(total.Withheld)
	case admitted:
		s.admit(c)
	}
	total.Acquire(&c.Waiter, c.asked.mayWait)
}
