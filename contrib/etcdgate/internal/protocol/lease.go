package protocol

import "time"

// A lease is the member's lease, and what it can be sure of about its end.
// Times count from when a call was sent, since the store starts the TTL at some
// unknown moment between then and the reply.
type lease struct {
	id        int64 // 0 for none
	key       string
	ttl       time.Duration // as granted, which can be more than was asked
	confirmed time.Duration // when the latest acknowledged grant or renewal was sent
	asked     time.Duration // when the latest grant or renewal was sent
}

// deadline is when the member stops trusting the lease. The last quarter of the
// TTL is for cancelled work to end in.
func (l *lease) deadline() time.Duration { return l.confirmed + l.ttl/4*3 }

func (l *lease) trusted(now time.Duration) bool { return l.id != 0 && now < l.deadline() }

// retry is the time between attempts. Renewals overlap, so that neither a slow
// store nor a lost call holds up the next.
func (l *lease) retry() time.Duration { return l.ttl / 12 }

// due is true every sixth of the TTL while all is well. An outage of a third then
// ends at half the TTL at the latest, which leaves three attempts.
func (l *lease) due(now time.Duration) bool {
	return now >= l.asked+l.retry() && (l.id == 0 || now >= l.confirmed+l.ttl/6)
}
