package control

import "time"

// A Kind is what happened to a call.
type Kind uint8

// A call that has to wait is Queued, and then Dequeued however its wait ends. One that
// is let in is Admitted, and later ends in one of the ways from Succeeded to Unrelated.
const (
	Queued Kind = iota
	Dequeued
	Expired // the caller ran out of time in the queue
	Refused // the queue had no place for it
	Admitted

	Succeeded
	Failed // with overload
	TimedOut
	Cancelled // by its caller
	Unrelated // in a way that says nothing of load

	spoiled // it timed out or was cancelled, for which its wait may be to blame
)

// An Event is one step in the life of a call. One that ends a call needs only its
// kind, its time and its ID.
type Event struct {
	Kind   Kind
	At     time.Duration
	ID     int64 // from Admitted on
	Route  *Route
	Gate   *Group // the route's group when the call arrived, which may have changed since
	Weight int64
	Wait   time.Duration // so far
	Left   time.Duration // to its deadline, for Queued and Admitted; 0 with none
}

// Record takes an event. Those of one call must come in order.
func (c *Controller) Record(e *Event) {
	c.now = max(c.now, e.At)
	switch g := e.Gate; e.Kind {
	case Queued:
		e.Route.arrived++
		c.queued(g, e)
	case Dequeued:
		e.Route.queue.waiters--
		g.queue.leave(c.now, float64(e.Weight))
	case Expired:
		g.queue.lastLost = c.now
		e.Route.notePatience(max(e.Wait, e.Left))
		if e.Wait >= e.Route.norm.typical() { // or its haste says nothing of the queue
			e.Route.queue.noteOutcome(true)
		} else if e.Wait >= time.Second {
			g.test.impatient++
		}
	case Refused:
		g.queue.lastLost = c.now
		e.Route.arrived += count(e.Wait == 0)
	case Admitted:
		e.Route.arrived += count(e.Wait == 0)
		c.admit(e)
	case Succeeded, Failed, TimedOut, Cancelled, Unrelated:
		c.end(e)
	}
}
