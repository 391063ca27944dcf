package protocol

import (
	"math"
	"time"
)

// A lease is the member's lease, and what it can be sure of about its end.
// Times count from when a call was sent, since the store starts the TTL at some
// unknown moment between then and the reply.
type lease struct {
	id        int64         // 0 for none
	stopwatch int64         // see Shadow
	ttl       time.Duration // as granted, which can be more than was asked
	confirmed time.Duration // when the latest acknowledged grant or renewal was sent
	asked     time.Duration // when the latest grant, renewal or revocation was sent
	busy      bool          // its grant, or a write under it, is in flight
	failures  int           // of such calls, in a row
	ending    bool          // a revocation was sent, and may land at any time
}

const never = time.Duration(math.MinInt64)

func noLease(ttl time.Duration) lease { return lease{ttl: ttl, asked: never} }

// deadline is when the member stops trusting the lease. The last quarter of the
// TTL is for cancelled work to end in.
func (l *lease) deadline() time.Duration { return l.confirmed + l.ttl/4*3 }

func (l *lease) trusted(now time.Duration) bool { return l.id != 0 && !l.ending && now < l.deadline() }

// due returns the call that the lease needs now, if any.
//
// While all is well it is renewed every sixth of the TTL. An outage of a third then
// ends at half the TTL at the latest, which leaves three attempts. Attempts overlap,
// so that neither a slow store nor a lost call holds up the next.
func (l *lease) due(now time.Duration) (Kind, bool) {
	again := now >= l.asked+l.ttl/12
	switch {
	case l.id == 0:
		return Grant, !l.busy && (again || now >= l.asked+time.Second)
	case l.ending:
		return Revoke, again
	default:
		return Renew, again && now >= l.confirmed+l.ttl/6
	}
}

const firstTimeout = 2 * time.Second

// timeout starts short for a call that holds up the next, since etcd takes 7 s to
// give up on one that an election swallowed. It grows in case the store is just slow.
func (l *lease) timeout(kind Kind) time.Duration {
	if kind == Grant || kind == Write {
		return min(l.ttl/2, firstTimeout<<min(l.failures, 10))
	}
	return l.ttl / 2
}

// ended takes the end of a grant or a write.
func (l *lease) ended(err error) {
	l.busy = false
	if l.failures++; err == nil {
		l.failures = 0
	}
}
