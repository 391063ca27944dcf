package control

import (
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
	switch {
	case g.isBlind():
		c.lift(g)
		return
	case g.lacksWarrant():
		c.release(g)
		return
	}
	if t.after.succeeded > 0 || t.before.succeeded > 0 && c.now-t.lastSuccess < 2*g.pace() {
		g.shortenQueues()
	}
	if draining := g.counted.units > g.limit; draining && t.cuts == 0 {
		c.setLimit(g, min(g.limit, g.cutLimit()), g.reason)
	}
	var lateness float64 // of the routes that show signs of life
	for _, r := range slices.Clone(g.routes) {
		if r.inTest.crowdless >= decided {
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
	unhelped := noRelief || stillLate || c.isFruitless(g)

	switch {
	case recovered && len(g.routes) == 1 && !t.failing && 3*g.routes[0].crowdLeft() > 2*t.calls:
		c.acquitCrowd(g.routes[0]) // calls are on time although most of it is still there
	case recovered && g.deservesTheDoubt():
		c.reopen(g)
	case recovered:
		c.convict(g)
	case t.cuts == 0 && (noRelief && t.mayBeTooShallow() || stillLate && len(g.routes) > 1):
		c.cutAgain(g)
	case unhelped && g.staysSuspect():
		c.climbBack(g)
	case unhelped:
		c.acquit(g)
	case !alive && t.after.failed+t.after.cancelled >= t.failuresByChance():
		t.dead, t.failing, t.before = true, true, fates{failed: t.before.failed + longestRun, cancelled: t.before.cancelled}
		c.cutAgain(g)
	default:
		c.reviewScouts(g)
	}
}

// crowdLeft is how many of its calls from before the test are still running.
func (r *Route) crowdLeft() (calls int) {
	for _, k := range r.calls {
		if !k.ended && k.admitted < r.Group.test.began {
			calls++
		}
	}
	return calls
}

// mayBeTooShallow reports whether the backend still shows overload under the cut: the calls that
// succeed are slow, or it refuses most of the others outright.
func (t *test) mayBeTooShallow() bool {
	return t.after.slowness.value() > slowFrom || t.after.refused > t.after.succeeded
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
	fewInFlight := t.crowd+t.elders < 0.75*ease
	// With slow calls a wrong limit would take long to undo ("from cold, 4 s calls").
	slowAndNew := len(g.routes) == 1 && first.healthy == 0 && (!t.failing || t.overran == 0) && g.pace() > 100*time.Millisecond
	return fewInFlight || slowAndNew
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

// staysSuspect reports whether a cut that has not helped is too little to clear a group. Its
// trouble came with a surge, and its backend may still be busy with what that left behind.
func (g *Group) staysSuspect() bool {
	first := g.routes[0]
	return first.blamed && (first.healthy > 0 || len(g.routes) > 1) && g.test.after.succeeded > 0
}

// lacksWarrant reports whether a lone route's limit has nothing to show for itself. Either most
// calls fail under it all the same, or it is starting to cost answers and rests only on the
// lateness of a mixed route, which chance can explain.
func (g *Group) lacksWarrant() bool {
	r, t := g.routes[0], &g.test
	costsAnswers := r.queue.expiring > expiringShare/2 && !r.queue.short
	proven := t.relapse || t.failures >= max(4, float64(t.calls)/8) || g.state != Testing && g.tuning.finder.Confirmed
	useless := g.state == Tuning && r.norm.mostlyFails() && g.tuning.samples >= manyCalls
	return len(g.routes) == 1 && (useless || r.norm.isMixed() && costsAnswers && !proven)
}
