package ledger

import (
	"math"
	"time"

	"github.com/permitgate/permitgate/internal/refusal"
)

// Books are a gate's units and limits.
type Books struct {
	Limits
	Lent          int64 // units beyond Capacity; 0 while nobody waits (rule 24)
	Held          int64 // at least 0; above Capacity only after a shrink, a loan or a caller that runs alone
	Withheld      int64 // at least 0, at most room()
	QueueCapacity int
	RunsAlone     bool
	Closed        bool

	sinceRefill time.Duration // of waiting, up to when the queue last emptied
}

// Ceiling is the most that callers can be admitted up to.
func (b *Books) Ceiling() int64 { return b.Capacity + b.Lent - b.Withheld }

// Available is negative while more is held than the capacity.
func (b *Books) Available() int64 { return b.Ceiling() - b.Held }

// Fits is the greatest weight that there are units for. A caller that outweighs the
// capacity runs alone, so it needs all of them (rule 23).
func (b *Books) Fits() int64 {
	if b.RunsAlone && b.Capacity > 0 && b.Available() == b.Capacity {
		return math.MaxInt64
	}
	return b.Available()
}

// holdable is the greatest weight that releases and refills could make room for.
func (b *Books) holdable() int64 {
	if b.RunsAlone && b.Capacity > 0 {
		return math.MaxInt64
	}
	return b.Capacity
}

// Heaviest is the greatest weight that is not refused out of hand.
func (b *Books) Heaviest() int64 {
	if b.MaxWeight == 0 || b.Refusal != nil && b.Capacity < b.MaxWeight {
		return b.Capacity
	}
	return b.MaxWeight
}

// room is the most that the gate can withhold.
func (b *Books) room() int64 { return max(0, b.Capacity-b.Held) }

// outweighs is the refusal for a weight above Heaviest. A gate resized to 0 is
// switched off, which is no fault of the caller's.
func (b *Books) outweighs(weight int64, tooHeavy func(weight, limit int64) error) error {
	switch {
	case b.MaxWeight > 0 && weight > b.MaxWeight:
		return tooHeavy(weight, b.MaxWeight)
	case b.Refusal != nil:
		return b.Refusal
	case b.Capacity == 0:
		return refusal.ErrUnavailable
	}
	return tooHeavy(weight, b.Capacity)
}

// A Tally is all that a newcomer is judged by: the books, and the queue without
// its waiters' identities. With only Books set, nobody waits.
type Tally struct {
	Books
	Pending int

	// These mean something only while somebody waits.
	blocked bool // the first waiter may not be passed
	highest int8 // its priority
	lowest  int8 // of any waiter
}

// Idle reports whether nothing is held and nobody waits.
func (t *Tally) Idle() bool { return t.Held == 0 && t.Pending == 0 }

// Judge is rule 4. A newcomer is admitted, or refused with an error, or else it
// waits; if the queue is full, in the place of a lower priority.
func (t *Tally) Judge(weight int64, priority int8, mayWait bool) (admitted bool, err error) {
	switch {
	case t.Closed:
		return false, refusal.ErrClosed
	case weight > t.Heaviest():
		return false, t.outweighs(weight, refusal.TooHeavy)
	case weight <= t.Fits() && (t.Pending == 0 || !t.blocked || priority > t.highest):
		return true, nil
	case !mayWait:
		return false, refusal.ErrUnavailable
	case t.full() && (t.Pending == 0 || priority <= t.lowest):
		return false, refusal.ErrQueueFull
	}
	return false, nil
}

func (t *Tally) full() bool { return t.Pending >= t.QueueCapacity }
