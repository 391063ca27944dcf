package control

import (
	"math"
	"time"
)

// A call stops counting once it is this many times older than the longest usual success.
// Without that, streams hide the knee ("2x beside 75 streams").
const bystanderAge = 4

// A Route is one kind of call, and what is known of it.
type Route struct {
	Group *Group

	norm norm
	demand
	queue   routeQueue
	healthy time.Duration // what was typical while it was open; 0 if that was never well known
	weight  float64       // of a recent call, on average
	weighed float64       // the calls that weight stands for

	calls         []*call // in order of admission
	counted       load
	nextReview    time.Duration
	lastUsed      time.Duration
	newestSuccess time.Duration // when the newest call that has succeeded was admitted
	lastOnTime    time.Duration // the same, for a call that was on time
	removed       bool

	blamed   bool          // its own load seemed the cause of the trouble that it is limited for
	aloof    float64       // evidence from stretches that it does not slow down with its group
	calmLoad float64       // its usual units in flight, when it was last open
	cleared  time.Duration // when the last test began that it was let out of

	logLatest float64 // the mean logarithm of its last few successes' durations
	decisions []Decision
	deciding  bool // the last of those has no outcome yet

	record
}

// A record is how a route has fared since its group last changed, or changed its state.
type record struct {
	joined        time.Duration // when that was; earlier calls say nothing of the present
	late, failing alarm
	inTest        testRecord

	// These are for a group that is tuning.
	yardstick      float64 // the nanoseconds by which its calls are measured
	recentSlowness float64 // of its last few successes
}

// Typical is how long a success takes, or 0 if none has been seen or they are in doubt.
func (r *Route) Typical() time.Duration {
	if r.norm.trust == 0 {
		return 0
	}
	return r.norm.typical()
}

// Share is the route's part of a limit, relative to the other routes that share it. What it
// needed when all was well is the best guess of what its backend can bear.
func (r *Route) Share() float64 {
	if r.healthy == 0 {
		return 4 * r.weight
	}
	return r.calmLoad + r.weight/2
}

// Used reports whether it has ever had a call.
func (r *Route) Used() bool { return r.weighed > 0 }

// IdleFor is how long it has had no use. It is 0 while a call counts or anybody waits.
func (r *Route) IdleFor(now time.Duration) time.Duration {
	if r.counted.calls > 0 || r.Group.queue.waiting.calls > 0 {
		return 0
	}
	return now - r.lastUsed
}

// WatchOneIn says how few of its calls need be recorded, given how few have been so far. It is
// 1, unless they are so quick that recording costs more than they do, and few are in flight.
func (r *Route) WatchOneIn(soFar int) int {
	const quick, instant, few = 200 * time.Microsecond, 20 * time.Microsecond, 8
	atEase := r.Group.state == Open && r.norm.known() && !r.isSuspect() && r.Group.queue.waiting.calls == 0 &&
		r.counted.calls <= max(few/soFar, 1)
	switch typical := r.norm.typical(); {
	case !atEase || typical >= quick:
		return 1
	case typical >= instant:
		return 8
	}
	return 64
}

// isSuspect reports whether there is some sign that its calls are late or failing.
func (r *Route) isSuspect() bool { return max(r.late.evidence, r.failing.evidence) >= suspicious }

// pause is the time between two looks at its calls, which is longer if they are many.
func (r *Route) pause() time.Duration {
	if !r.norm.known() && r.norm.successes == 0 {
		return longestPause
	}
	return max(clamp(r.norm.due()/8, shortestPause, longestPause), time.Duration(len(r.calls))*time.Microsecond)
}

// isBystander reports whether a call is a stream, or hangs. Age alone does not show that:
// on a backend that has collapsed, every call is old.
func (r *Route) isBystander(k *call, age time.Duration) bool {
	if !r.norm.known() {
		return r.Group.state == Open && age > streamAge
	}
	return age > bystanderAge*r.norm.longest && r.newestSuccess > k.admitted
}

// wasGivenUp reports whether a call that was cancelled at that age stands for a timeout, as
// it may on a server, which sees no deadlines. It does while waiters are running out of time
// too, or if there are too few successes to tell lateness by.
func (r *Route) wasGivenUp(took time.Duration) bool {
	typical := r.norm.typical()
	if r.norm.known() {
		return r.Group.state == Tuning && r.queue.short && took > typical/2
	}
	return took/2 > typical && took/32 < typical
}

func (r *Route) uncount(k *call) {
	if k.counted {
		k.counted = false
		r.counted.remove(k.weight)
		r.Group.counted.remove(k.weight)
	}
}

// slowness is the logarithm of a duration over the typical one, or 0 with no norm.
func (r *Route) slowness(took time.Duration) float64 {
	if !r.norm.known() {
		return 0
	}
	return math.Log(float64(took)) - r.norm.logTypical
}
