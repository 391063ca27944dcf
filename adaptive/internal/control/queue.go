package control

import "time"

const (
	// A route's queue turns short once this share of its last few waiters have run out of time.
	expiringShare = 0.1
	fewWaiters    = 32
)

// A queue is what a group knows of the callers that wait at its gate.
type queue struct {
	waiting  load
	began    time.Duration // since when callers have been kept out without a break
	lastSeen time.Duration // when a caller last waited
	lastLost time.Duration // when one last left without being let in
}

// isLosing reports whether callers are leaving unserved. Where they may not wait, or only for
// a moment, the queue is empty nearly all the time although the limit keeps them out.
func (q *queue) isLosing(now time.Duration) bool { return now-q.lastLost < longestHold }

func (q *queue) join(now time.Duration, weight float64) {
	if q.waiting.calls == 0 && !q.isLosing(now) {
		q.began = now
	}
	q.waiting.add(weight)
	q.lastSeen = now
}

func (q *queue) leave(now time.Duration, weight float64) {
	q.waiting.remove(weight)
	q.lastSeen = now
}

// emptyFor is how long nobody has waited.
func (q *queue) emptyFor(now time.Duration) time.Duration {
	if q.waiting.calls > 0 {
		return 0
	}
	return now - q.lastSeen
}

// isPressed reports whether the limit keeps anybody waiting. A waiter that it has room for
// has been let in already, and has yet to get a processor.
func (g *Group) isPressed() bool {
	return g.queue.waiting.calls > 0 && g.counted.units+g.queue.waiting.units > g.limit
}

// A routeQueue is the same for one route's callers. Each route's turns short by itself, so
// one that shares a limit by mistake loses nobody while its callers can wait.
type routeQueue struct {
	waiters  int
	patience time.Duration // the least of its recent waiters'; 0 while none is known to have a deadline
	untimed  bool          // a caller with no deadline has waited since the queue was last empty
	expiring float64       // the share of recent waiters that ran out of time
	short    bool
}

// notePatience takes the time that a waiter had, as its deadline or its leaving has shown.
func (r *Route) notePatience(patience time.Duration) {
	const hopeless = 16 // a caller with less than this part of a typical duration
	q := &r.queue
	if q.patience == 0 || patience < q.patience {
		if patience > r.norm.typical()/hopeless {
			q.patience = patience
		}
		return
	}
	q.patience += min(patience-q.patience, q.patience) / fewWaiters
}

func (q *routeQueue) noteOutcome(ranOutOfTime bool) {
	q.expiring += (count(ranOutOfTime) - q.expiring) / fewWaiters
}

// shortenQueues is for a limit that binds.
func (g *Group) shortenQueues() {
	for _, r := range g.routes {
		r.queue.short = r.queue.short || r.queue.expiring > expiringShare
	}
}

func (q *routeQueue) relax() { q.expiring, q.short = 0, false }

// Places is how many of a route's callers may wait for each key, or 0 while its queue is patient.
func (r *Route) Places() int {
	if !r.queue.short {
		return 0
	}
	if g := r.Group; len(g.routes) == 1 {
		return int(clamp(g.limit/r.weight/2, 4, 1<<20))
	}
	return max(r.counted.calls/2, 3)
}

// Sheds reports whether its gate should shed, which would hit all its routes alike.
func (g *Group) Sheds() bool { return len(g.routes) == 1 && g.routes[0].queue.short }

// HasStaleWaiters reports whether callers that began to wait in a long queue are running out of time.
func (g *Group) HasStaleWaiters() bool {
	for _, r := range g.routes {
		if r.queue.short && r.queue.waiters > 2*r.Places() {
			return true
		}
	}
	return false
}
