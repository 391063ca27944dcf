package ledger

import "github.com/permitgate/permitgate/internal/refusal"

// Limits are the settings that a regulator changes together (rules 11, 19 and 22).
type Limits struct {
	Capacity  int64
	MaxWeight int64 // 0 for the capacity of the moment
	Refusal   error // unless nil, what a caller gets that outweighs Capacity
	Strict    bool  // on a gate that gathers, nobody passes the first waiter
}

// These change a ledger's limits. Only Close may be called on a closed ledger.

// SetLimits fails the waiters that the new limits rule out, and serves the others.
func (l *Ledger[T]) SetLimits(limits Limits) {
	l.Limits, l.order.strict = limits, limits.Strict
	l.Withheld = min(l.Withheld, l.room())
	known := len(l.Decided)
	l.Decided = l.order.appendHeavier(l.Decided, l.Heaviest())
	for _, w := range l.Decided[known:] {
		l.order.remove(w)
		w.Err = l.outweighs(w.Weight, refusal.Shrunk)
	}
	l.order.setHoldable(l.holdable())
	l.Serve()
}

// Resize changes only the capacity.
func (l *Ledger[T]) Resize(capacity int64) {
	limits := l.Limits
	limits.Capacity = capacity
	l.SetLimits(limits)
}

// ResizeQueue changes the bound on waiters, and puts nobody out.
func (l *Ledger[T]) ResizeQueue(waiters int) { l.QueueCapacity = waiters }

// SetShedding starts or stops the shedding of rule 18, on a ledger with a chooser. Whoever
// starts it has seen the queue stand, so the rounds of serving in order are skipped.
func (l *Ledger[T]) SetShedding(sheds bool) {
	o := &l.order
	if o.sheds = sheds; sheds {
		o.rounds.ended = max(o.rounds.ended, roundsInOrder)
	} else {
		o.rounds = rounds{}
	}
}

// Reset fails the waiters with the reason. Unless available is negative, it also
// withholds all but that many free units (rule 10).
func (l *Ledger[T]) Reset(reason error, available int64) {
	for l.order.len > 0 {
		l.dismiss(l.order.lines[0].oldest(), reason)
	}
	l.Serve()
	if available >= 0 {
		l.Withheld = l.room() - min(available, l.room())
	}
}

// Close fails the waiters and all later acquires (rule 12).
func (l *Ledger[T]) Close() {
	l.Reset(refusal.ErrClosed, -1)
	l.Closed = true
}
