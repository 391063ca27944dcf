package control

import (
	"math"
	"time"
)

const (
	cutBy      = 4.0
	deepestCut = 16.0 // of a crowd that is very slow or past its deadlines ("30 routes, from cold")

	// These are for a route that fails most calls whatever the load ("90% always late").
	longestRun  = 24  // failures in a row that can be chance
	rareSuccess = 0.1 // the share of a new route's calls that may succeed with no help from a cut
)

// A test compares the calls under a cut limit with the crowd that was in flight before.
type test struct {
	began   time.Duration
	relapse bool // the trouble has come back with the load
	failing bool // it asks whether fewer calls fail, and not whether they are quicker
	cuts    int  // after the first
	dead    bool // nothing succeeded under some cut

	crowd       float64 // units in flight before the cut
	elders      float64 // more of those, which the cut spares
	overran     int     // calls of the crowd that were still running at their deadlines
	calls       int
	wasTuning   bool
	lastSuccess time.Duration
	lastDrained time.Duration // when a call of the crowd last ended

	before, after fates   // of the crowd; of the calls since the last cut
	failures      float64 // of both
	relief        float64 // evidence that fewer calls fail
	scouts        scouts
	impatient     int // waiters that gave up in less time than a call takes
}

type fates struct {
	succeeded, failed, cancelled float64
	refused                      float64 // those of the failed that did not run out of time
	slowness                     mean
}

type mean struct{ sum, count float64 }

func (m *mean) add(x float64) { m.sum, m.count = m.sum+x, m.count+1 }

func (m *mean) value() float64 { return m.sum / max(m.count, 1) }

func (f *fates) note(result Kind) {
	f.succeeded += count(result == Succeeded)
	f.failed += count(result == Failed)
	f.cancelled += count(result == Cancelled)
}

// successRate is never quite 0 or 1.
func (f *fates) successRate() float64 { return (f.succeeded + 0.5) / (f.succeeded + f.failed + 1) }

// A testRecord is how one route's calls have fared since the last cut.
type testRecord struct {
	lateness      float64 // evidence that they are still late
	slowness      mean    // of those that succeeded
	crowdSlowness mean    // of its part of the crowd
	crowdless     float64 // evidence from scouts that the crowd is no load
}

func (c *Controller) startTest(g *Group, why Reason) {
	c.explain(Cut, g.routes...)
	relapse := c.hasJustReopened(g) || g.state == Tuning && !g.test.dead && why == Latency
	g.test = test{began: c.now, lastDrained: c.now, wasTuning: g.state >= Tuning, relapse: relapse, failing: why == Overload}
	for _, r := range g.routes {
		g.test.enrol(r)
	}
	c.enter(g, Testing)
	c.setLimit(g, min(g.cutLimit(), g.limit*3/4), why)
	g.reason = why
}

// enrol adds a route's calls to the crowd. Those that were long before the trouble began
// may be streams, which no cut would end.
func (t *test) enrol(r *Route) {
	if r.failing.evidence >= suspicious {
		t.before.succeeded += r.failing.well
		t.before.failed += r.failing.ill
		t.failures += r.failing.ill
	}
	var elders float64
	for _, k := range r.calls {
		if k.counted && r.late.evidence >= suspicious && k.admitted < r.late.since-4*r.norm.due() {
			elders += k.weight
		}
	}
	t.calls += r.counted.calls
	elders = min(elders, r.ease)
	t.elders, t.crowd = t.elders+elders, t.crowd+r.counted.units-elders
}

// cutLimit is deeper the slower the crowd turns out to be.
func (g *Group) cutLimit() float64 {
	t := &g.test
	cut := clamp(t.crowdedSlowness()/2, cutBy, deepestCut)
	if t.overran >= 4 {
		cut = deepestCut
	}
	limit := max(t.crowd/cut, min(t.crowd/cutBy, 4*g.weight()))
	return max(t.elders+limit, math.Floor(g.weight()))
}

// note takes a call that has ended, or has run past its deadline.
func (t *test) note(r *Route, k *call, result Kind) {
	t.failures += count(result == Failed)
	if result == Succeeded {
		t.lastSuccess = k.admitted + k.took
	}
	if k.admitted < r.joined {
		if t.before.note(result); !k.ended {
			t.overran++
		}
		return
	}
	if k.scout && result == Succeeded && !t.dead {
		return
	}
	t.after.note(result)
	t.after.refused += count(k.refused)
	if result == Succeeded {
		t.after.slowness.add(r.slowness(k.took))
		r.inTest.slowness.add(r.slowness(k.took))
		r.inTest.lateness += count(k.took > 2*r.Group.allowance(r))
	}
	if result == Succeeded || result == Failed {
		before := min(t.before.successRate(), 0.8)
		if t.dead && !r.norm.known() {
			before = max(before, rareSuccess) // or one lucky call would pass for a cure
		}
		t.relief += odds(result == Succeeded, before, clamp(3*before+0.1, 0.4, 0.95))
	}
}

// crowdedSlowness is how many times longer than is typical the crowd's calls took.
func (t *test) crowdedSlowness() float64 { return math.Exp(t.before.slowness.value()) }

// failuresByChance is how many calls in a row could fail if the cut had changed nothing.
func (t *test) failuresByChance() float64 {
	if t.dead || t.before.succeeded == 0 {
		return 4
	}
	return min(4/t.before.successRate(), longestRun)
}
