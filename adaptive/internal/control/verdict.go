package control

import (
	"math"
	"slices"
	"time"
)

const (
	decided = 4.0 // evidence that ends a test

	// With no failures to show for it, a test ends this many allowances after the last call of
	// its crowd ("a route hangs for 30 s", with no deadlines).
	testSpan     = 8
	shortestTest = 2 * time.Second
	// If calls fail only as streams do when their clients leave, it ends after this long.
	doubtfulTest = 10 * time.Second
)

func (c *Controller) reviewTest(g *Group) {
	t := &g.test
	g.queue.review()
	if draining := g.counted.units > g.limit; draining && t.cuts == 0 {
		c.setLimit(g, min(g.limit, g.cutLimit()), g.reason)
	}
	var lateness float64 // of the routes that show signs of life
	for _, r := range slices.Clone(g.routes) {
		if r.inTest.onTime >= 3 {
			c.acquitCrowd(r)
		} else if r.inTest.slowness.count > 0 {
			lateness += r.inTest.lateness
		}
	}
	if g.state == Testing {
		t.failing = t.failing || t.before.failed >= 4 && t.before.successRate() < 0.7
		c.decide(g, lateness)
	}
}

// decide ends a test or takes it a step further, if there is reason to.
func (c *Controller) decide(g *Group, lateness float64) {
	t, norm := &g.test, &g.routes[0].norm
	alive := t.after.succeeded > 0
	revived := alive && t.wasDead() && norm.trust >= firstJudged && norm.succeeding.value > 0.5
	recovered := revived || t.failing && t.relief >= decided || !t.failing && lateness <= -decided
	noRelief := alive && t.failing && t.relief <= -decided
	stillLate := !t.failing && lateness >= 1.5*decided && t.after.succeeded >= 4

	switch {
	case t.spared > (t.crowd+t.elders)/2 && len(g.routes) == 1:
		c.acquitCrowd(g.routes[0])
	case recovered && g.deservesTheDoubt():
		c.reopen(g)
	case recovered:
		c.convict(g)
	case t.cuts == 0 && (noRelief && t.after.slowness.value() > slowFrom || stillLate && len(g.routes) > 1):
		c.cutAgain(g)
	case noRelief, stillLate, c.isFruitless(g):
		c.acquit(g)
	case !alive && t.after.failed+t.after.cancelled >= t.failuresByChance():
		t.dead, t.failing, t.before = true, true, fates{failed: t.before.failed + longestRun, cancelled: t.before.cancelled}
		c.cutAgain(g)
	case g.queue.waiting.calls > 0 && c.now-g.progressed >= g.scoutPause():
		g.scout, g.progressed = g.counted.units+g.queue.waiting.units/float64(g.queue.waiting.calls), c.now
		t.scouts++
	}
}

func (t *test) wasDead() bool { return t.dead || t.failing && t.before.succeeded == 0 }

// deservesTheDoubt reports whether a recovery under the cut may be a coincidence. A fault
// that passes by itself looks just the same.
func (g *Group) deservesTheDoubt() bool {
	t, first := &g.test, g.routes[0]
	var ease float64
	for _, r := range g.routes {
		ease += r.ease
	}
	switch {
	case !first.blamed:
		return true
	case t.relapse:
		return false
	}
	outage := t.wasDead() && first.norm.trust >= recentCalls
	fewInFlight := t.crowd+t.elders < 0.75*ease
	// With slow calls a wrong limit would take long to undo ("from cold, 4 s calls").
	slowAndNew := len(g.routes) == 1 && first.healthy == 0 && !t.failing && g.pace() > 100*time.Millisecond
	return outage || fewInFlight || slowAndNew
}

// isFruitless reports whether a test has gone on for too long with no verdict.
func (c *Controller) isFruitless(g *Group) bool {
	t := &g.test
	overdue := c.now-max(g.since, t.lastDrained) >= max(testSpan*g.pace(), shortestTest)
	switch {
	case t.failures == 0 && g.queue.emptyFor(c.now) >= 4*g.pace() && c.now-g.since >= 4*g.pace() && g.counted.units < g.limit:
		return true // the cut holds nobody up
	case t.after.succeeded > 0 && g.counted.units <= g.limit:
		return overdue
	case t.failures > 0:
		// An outage lasts until a call succeeds. But streams that end at their deadlines never do.
		anyKnown := slices.ContainsFunc(g.routes, func(r *Route) bool { return r.norm.known() })
		return !anyKnown && c.now-t.began >= doubtfulTest && (g.routes[0].norm.successes == 0 || c.now-t.lastDrained >= doubtfulTest)
	case t.impatient >= 3:
		return true
	}
	return overdue && (t.before.cancelled == 0 && !t.dead || c.now-t.began >= doubtfulTest)
}

// cutAgain answers a cut that has not helped. The backend may be down, or still busy with
// calls that have timed out.
func (c *Controller) cutAgain(g *Group) {
	t, before := &g.test, g.limit
	if g.limit > g.weight() {
		c.explain(Cut, g.routes...)
	}
	t.cuts, t.after, t.relief = t.cuts+1, fates{}, 0
	if c.setLimit(g, max(g.limit/cutBy, math.Floor(g.weight())), Overload); g.limit < before {
		c.enter(g, Testing)
	}
}

// convict ends a test which showed that load is the cause. It is not for a route whose
// calls have still shown no sign of life.
func (c *Controller) convict(g *Group) {
	c.explain(Limited, g.routes...)
	lifeless := slices.DeleteFunc(slices.Clone(g.routes), func(r *Route) bool {
		return r.inTest.slowness.count > 0 || r.inTest.lateness < suspicious/2
	})
	var ease float64
	// A young norm was learned under the overload, so calls that match it may still be slow.
	upwards := g.test.after.slowness.value() < slowFrom
	for _, r := range g.routes {
		if r.healthy == 0 {
			r.norm.doubt()
			r.ease = 0
		}
		ease += r.ease
	}
	c.setLimit(g, max(g.limit, min(ease, g.test.crowd/cutBy)/2), g.reason)
	c.startTuning(g, upwards && (ease > 0 || g.test.cuts > 0 || g.test.overran >= 4))
	g.tuning.finder.Cliff = g.test.crowd + g.test.elders
	for _, r := range lifeless {
		if len(g.routes) > 1 {
			c.testAlone(r, Latency)
		}
	}
}

// acquitCrowd ends a route's test, because its part of the crowd is no load.
func (c *Controller) acquitCrowd(r *Route) {
	c.explain(Opened, r)
	limit := max(r.counted.units/2, 2*r.ease, c.firstLimit(r))
	for _, k := range r.calls {
		if k.admitted < r.joined {
			r.uncount(k)
		}
	}
	c.open(r, limit, Demand)
}

// reopen ends a test after which calls fare well, where load need not be the cause. The brake
// climbs back, and the route is convicted if that brings the trouble back.
func (c *Controller) reopen(g *Group) {
	c.explain(Opened, g.routes...)
	share := g.limit / float64(len(g.routes))
	for _, r := range slices.Clone(g.routes) {
		if usual, seen := &r.norm.onTime.value, r.inTest.prompt; !g.test.dead {
			*usual = min(*usual, (4**usual+seen.sum)/(4+seen.count))
		}
		c.open(r, max(share, 2*r.weight, r.ease/2), Demand)
		r.Group.brake.reopened = true
	}
}

// acquit ends a test which did not show that load is the cause. How the calls fare now is
// the new norm.
func (c *Controller) acquit(g *Group) {
	c.explain(Opened, g.routes...)
	t, share := g.test, (g.test.crowd+g.test.elders)/float64(len(g.routes))
	for _, r := range slices.Clone(g.routes) {
		switch slowness := r.inTest.slowness; {
		case t.failures > 0 && (t.failing || slowness.count == 0):
			r.norm.succeeding.value = t.after.successRate() * count(t.after.succeeded > 0)
		case slowness.count > 0:
			r.norm.slowBy(max(slowness.value(), r.inTest.crowdSlowness.value()-0.2))
		case len(g.routes) == 1 || r.inTest.lateness > 0:
			r.norm = newNorm()
		}
		c.open(r, max(share, r.counted.units, 2*r.weight), Demand)
	}
}
