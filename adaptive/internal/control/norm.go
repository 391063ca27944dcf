package control

import (
	"math"
	"time"
)

const (
	firstSuccesses = 8  // make a norm
	pioneers       = 16 // the first calls, of which half must have ended too ("from cold, 4 s calls")
	firstJudged    = 16 // tell what share of calls is on time
	recentCalls    = 64 // a norm is young until it stands for this many

	// A call is on time if it succeeds within this many typical durations, and a margin for the scheduler.
	onTimeWithin = 1.3
	onTimeMargin = time.Millisecond

	// A norm follows the calls over this many allowances, and at least that long and that many
	// calls. A quicker one takes a slow overload for normal ("5% take 200 times as long").
	normSpan     = 50
	shortestSpan = 10 * time.Second
	normCalls    = 32
)

// A norm is how a route's calls fare when nothing is wrong.
type norm struct {
	successes   float64
	lastSuccess time.Duration

	logTypical float64       // the mean logarithm of a success's duration in nanoseconds
	usual      time.Duration // the same as a duration
	trust      float64       // the successes that logTypical stands for
	learned    time.Duration // when it last took one
	logRecent  float64       // the same mean, of the last few successes
	logFloor   float64       // of logTypical while that is young, since the quickest calls end first

	pioneers, pioneersEnded int

	longest              time.Duration // of the usual successes
	meanTook, meanSquare float64       // of successes, in seconds

	// These are the mean and the variance of the logarithms of recent successes' durations.
	logMean, spread float64
	spreadCalls     float64

	onTime     share
	succeeding share // of the calls that succeed or meet overload
}

func newNorm() norm { return norm{succeeding: share{value: 1, calls: math.Inf(1)}} }

// known waits for half of the first calls to end. Before that only the quickest have.
func (n *norm) known() bool {
	return n.successes >= firstSuccesses && n.pioneersEnded >= pioneers/2 || n.successes >= recentCalls
}

// endPioneer takes one of the route's first calls. If all have begun by the time that half
// have ended, this one is their median.
func (n *norm) endPioneer(took time.Duration) {
	if n.pioneersEnded++; n.pioneersEnded == pioneers/2 && n.pioneers == pioneers {
		n.logFloor = math.Log(float64(took))
	}
}

// typical is 0 before the first success.
func (n *norm) typical() time.Duration {
	return n.usual
}

// due is the age by which a call is on time or late: its allowance.
func (n *norm) due() time.Duration { return scale(n.typical(), onTimeWithin) + onTimeMargin }

// skew is 1 if all calls take equally long, and grows as a few long calls take most of the time.
func (n *norm) skew() float64 { return max(1, n.meanSquare/(n.meanTook*n.meanTook+1e-18)) }

// span is the time over which the norm follows the calls.
func (n *norm) span() time.Duration { return max(scale(n.due(), normSpan), shortestSpan) }

// gain is how much a call counts for, that long after the last.
func (n *norm) gain(gap time.Duration) float64 {
	return min(1.0/normCalls, float64(gap)/float64(n.span()))
}

// learnDuration takes a success. Unless mayRise, the load may be what made it slow.
func (n *norm) learnDuration(now, took time.Duration, mayRise bool) {
	logTook := math.Log(float64(took))
	n.successes++
	n.logRecent += (logTook - n.logRecent) / min(n.successes, recentCalls)
	if mayRise || n.trust < firstSuccesses || n.logRecent < n.logTypical {
		gain := n.gain(now - n.learned)
		if n.trust++; n.trust <= recentCalls {
			gain = 1 / n.trust
		}
		n.logTypical += (logTook - n.logTypical) * gain
	}
	if n.trust <= recentCalls && n.logFloor > 0 {
		n.logTypical = max(n.logTypical, n.logFloor)
	} else if n.logRecent < n.logTypical-math.Ln2 {
		n.logTypical = n.logRecent
	}
	n.learned, n.usual = now, scale(1, math.Exp(n.logTypical))
}

func (n *norm) learnSpread(took time.Duration) {
	n.spreadCalls = min(n.spreadCalls+1, 2*recentCalls)
	off := math.Log(float64(took)) - n.logMean
	n.logMean += off / n.spreadCalls
	n.spread += (off*(math.Log(float64(took))-n.logMean) - n.spread) / n.spreadCalls
}

// mostlyFails reports whether it is usual for calls to fail, as when deadlines are too short.
func (n *norm) mostlyFails() bool { return n.succeeding.value < 0.3 }

// isMixed reports whether a route has unlike kinds of call, such as hits and misses of a cache.
// A change in their mix can look like overload.
func (n *norm) isMixed() bool { return n.spread > 1.2 }

// learnLongest takes any success. One long stream cannot move it far, and it fades slowly
// enough for the next long call to end first.
func (n *norm) learnLongest(now, took time.Duration) {
	gain := 1 / min(n.successes+1, 1024)
	n.meanTook += (took.Seconds() - n.meanTook) * gain
	n.meanSquare += (took.Seconds()*took.Seconds() - n.meanSquare) * gain
	n.longest -= clamp((now-n.lastSuccess)/8, 0, n.longest/128)
	if n.lastSuccess = now; took > n.longest {
		n.longest = min(took, 2*max(n.longest, n.due()))
	}
}

// doubt lets the next calls replace a norm that is young, and so was learned under the
// overload that has just been found. The share on time was learned under it too.
func (n *norm) doubt() {
	if n.trust < recentCalls && n.successes > 0 {
		n.trust, n.successes, n.logFloor, n.pioneersEnded = 0, firstSuccesses, 0, pioneers
		n.pioneers = pioneers
	}
	n.onTime = share{value: 0.5, calls: firstJudged}
}

// slowBy makes calls that much slower, as a logarithm, the norm. They are the first to have
// ended and so the quickest, which the next few will correct.
func (n *norm) slowBy(slowness float64) {
	n.logTypical += slowness
	n.usual = scale(1, math.Exp(n.logTypical))
	n.onTime.value, n.logFloor, n.pioneersEnded = n.onTime.value/2, n.logTypical, pioneers
	n.logRecent, n.successes, n.trust, n.longest = n.logTypical, firstSuccesses, firstSuccesses, scale(n.longest, math.Exp(slowness))
}

// A share is the part of a route's calls that usually go well, in some respect.
type share struct {
	value   float64
	calls   float64
	learned time.Duration
	meanGap time.Duration // the mean time between the last few calls
}

// learn weighs a call by the time since the previous call. But calls that run past their deadlines
// are noticed in batches, with no time between them. On a route where most calls fail, the few
// successes would then count for too much, and the usual failures would come to look like trouble.
// So on such a route each call is weighed by the mean time between calls instead.
func (s *share) learn(n *norm, now time.Duration, well bool) {
	s.calls++
	gap := now - s.learned
	s.meanGap += (min(gap, n.span()) - s.meanGap) / normCalls
	if n.mostlyFails() {
		gap = s.meanGap
	}
	gain := n.gain(gap)
	if s.calls <= firstJudged {
		gain = 1 / s.calls
	}
	s.value, s.learned = s.value+gain*(count(well)-s.value), now
}

func count(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// odds returns the logarithm of how much likelier a call's fate is if the share that go
// well is the second than if it is the first.
func odds(well bool, first, second float64) float64 {
	if well {
		return math.Log(second / first)
	}
	return math.Log((1 - second) / (1 - first))
}

// lateOdds is the evidence that a call gives for a fall in the share that are on time.
func (n *norm) lateOdds(onTime bool) float64 {
	const guess = 0.5 // of the share on time, which few calls can only lower
	usual := n.onTime.value
	if n.onTime.calls == 0 {
		usual = guess
	} else if n.onTime.calls < 2*recentCalls {
		usual = min(usual, guess)
	}
	usual = clamp(min(usual, n.succeeding.value), 0.001, 0.7) // a call that fails is never on time
	return odds(onTime, usual, usual/4)
}

// failureOdds is the same for the share that succeed.
func (n *norm) failureOdds(succeeded bool) float64 {
	usual := clamp(n.succeeding.value, 0.001, 0.9)
	return odds(succeeded, usual, usual/2)
}
