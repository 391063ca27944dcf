package bulkhead

import "sync/atomic"

// between counts the callers that are between the stages: they have their
// partition's units and a place in the total's queue, but have yet to look at
// their contexts and go to sleep there. [Snapshot] does not count those as
// pending. Nothing else depends on it, and calls made through Limiter skip it.
type between struct{ callers atomic.Int64 }

// A call's postures.
const (
	awake = iota
	asleep
	counted
)

// reach is for the actor, once a call has come to wait for the total.
func (b *between) reach(c *call) {
	if c.asked.viaLimiter {
		return
	}
	if c.waited {
		c.posture.Store(awake)
		defer c.tell(moved)
	}
	if c.posture.CompareAndSwap(awake, counted) {
		b.callers.Add(1)
	}
}

// fallAsleep is for the caller, and for the actor once it has decided the call.
func (b *between) fallAsleep(c *call) {
	if !c.asked.viaLimiter && c.posture.Swap(asleep) == counted {
		b.callers.Add(-1)
	}
}
