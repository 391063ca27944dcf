package actor

import (
	"context"

	"github.com/permitgate/permitgate/internal/ledger"
)

// Most calls to a busy gate are its plan's routine. Each is then an increment of
// one field of the word, and skipping the general path saves a twentieth of a
// hand-off. Like the Fast methods, these make one attempt.

// routine reads the word for a call of that weight. It reports whether that is the
// routine's, and the word is open with as much held as at the start. The position
// has only the counts. A weight of 0 matches the zero routine, whose counts cover nothing.
func (ep *epoch) routine(weight int64) (word int64, at ledger.Position, ok bool) {
	if weight != ep.plan.Routine.Weight {
		return 0, at, false
	}
	word = ep.word.Load()
	at.Granted, at.Joined = int(word&countMask), int(word>>countBits&countMask)
	return word, at, word>>heldShift == heldBias
}

func (ep *epoch) releaseRoutinely(units int64) bool {
	word, at, ok := ep.routine(units)
	if !ok || at.Granted >= ep.plan.Routine.Grants || !ep.word.CompareAndSwap(word, word+1) {
		return false
	}
	ep.plan.Next[at.Granted].Waiter.Call.wake()
	return true
}

func (ep *epoch) joinRoutinely(ctx context.Context, weight int64, priority int8) *request {
	word, at, ok := ep.routine(weight)
	if !ok || priority != ep.plan.Routine.Priority || at.Joined >= min(ep.plan.Routine.Joins, maxJoins) {
		return nil
	}
	at.Joined++
	return ep.join(ctx, weight, priority, 0, word, word+(1<<countBits), at) // a gate that sheds has no routine, so no age counts
}
