package control

import "time"

const (
	// The queue turns short once this share of the last few waiters have run out of time.
	expiringShare = 0.1
	fewWaiters    = 32
)

// A queue is what a group knows of the callers that wait at its gate.
type queue struct {
	waiting  load
	began    time.Duration // when the queue was last empty
	lastSeen time.Duration // when a caller last waited
	patience time.Duration // the mean time to their deadlines; 0 if the last had none
	expiring float64
	short    bool
}

func (q *queue) join(now time.Duration, weight float64, patience time.Duration) {
	if q.waiting.calls == 0 {
		q.began = now
	}
	q.waiting.add(weight)
	if q.lastSeen = now; q.patience == 0 || patience == 0 {
		q.patience = patience
	}
	q.patience += (patience - q.patience) / 8
}

func (q *queue) leave(now time.Duration, weight float64) {
	q.waiting.remove(weight)
	q.lastSeen = now
}

func (q *queue) noteOutcome(ranOutOfTime bool) {
	q.expiring += (count(ranOutOfTime) - q.expiring) / fewWaiters
}

// emptyFor is how long nobody has waited.
func (q *queue) emptyFor(now time.Duration) time.Duration {
	if q.waiting.calls > 0 {
		return 0
	}
	return now - q.lastSeen
}

// review is for a limit that binds.
func (q *queue) review() { q.short = q.short || q.expiring > expiringShare }

func (q *queue) relax() { q.expiring, q.short = 0, false }

// ShortQueue is how many callers of one key may wait, or 0 while the queue is patient.
func (g *Group) ShortQueue() int {
	if !g.queue.short {
		return 0
	}
	return int(clamp(g.limit/g.weight()/2, 4, 1<<20))
}
