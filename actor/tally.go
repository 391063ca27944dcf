package actor

import (
	"math"

	"github.com/permitgate/permitgate/internal/refusal"
)

// unbounded is the bypass bound that never runs out, and so is never counted.
const unbounded = math.MaxInt

// A tally is a gate's state without the waiters' identities.
type tally struct {
	capacity   int64
	held       int64 // at least 0; above capacity only after a shrink
	withheld   int64 // at least 0, at most room()
	pending    int
	passesLeft int // admissions that may still pass the oldest waiter
	closed     bool
}

// ceiling is the most that callers can be admitted up to.
func (t *tally) ceiling() int64 { return t.capacity - t.withheld }

func (t *tally) available() int64 { return t.ceiling() - t.held }

// room is the most that the gate can withhold.
func (t *tally) room() int64 { return max(0, t.capacity-t.held) }

func (t *tally) idle() bool { return t.held == 0 && t.pending == 0 }

// judge decides on an acquire or a try. It is admitted, or refused with an error, or
// else it waits.
func (t *tally) judge(k kind, weight int64, queueCapacity int) (admitted bool, err error) {
	switch {
	case t.closed:
		return false, refusal.ErrClosed
	case weight > t.capacity:
		return false, outweighs(weight, t.capacity)
	case weight <= t.available() && (t.pending == 0 || t.passesLeft > 0):
		return true, nil
	case k == try:
		return false, refusal.ErrUnavailable
	case t.pending >= queueCapacity:
		return false, refusal.ErrQueueFull
	}
	return false, nil
}

// outweighs is the refusal for a weight above the capacity. A gate resized to
// 0 is switched off, which is no fault of the caller's.
func outweighs(weight, capacity int64) error {
	if capacity == 0 {
		return refusal.ErrUnavailable
	}
	return refusal.TooHeavy(weight, capacity)
}
