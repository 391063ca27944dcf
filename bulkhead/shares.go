package bulkhead

import "github.com/permitgate/permitgate/internal/fair"

// shares is the ledger's chooser for a total with fair shares.
type shares struct{ queue fair.Queue[call] }

// update follows a change to a desk's admitted units or share. s may be nil.
func (s *shares) update(d *desk) {
	if s != nil {
		s.queue.Set(&d.claim, d.admitted, max(1, d.share))
	}
}

func (s *shares) Foremost(units int64, newest bool) *waiter {
	order := fair.Oldest
	if newest {
		order = fair.Newest
	}
	if c := s.queue.First(units, order); c != nil {
		return &c.Waiter
	}
	return nil
}

func (s *shares) Joined(w *waiter) {
	c := w.Call
	s.queue.Add(&c.desk.claim, &c.place, c, fair.Call{Weight: c.Weight, Priority: c.Priority, Age: c.Age})
}

func (s *shares) Left(w *waiter) { s.queue.Remove(&w.Call.place) }

// Admitted counts the units at once, since they decide who is granted next.
func (s *shares) Admitted(w *waiter, _ bool) {
	d := w.Call.desk
	d.admitted += w.Weight
	s.update(d)
}
