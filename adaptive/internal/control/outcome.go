package control

import (
	"math"
	"slices"
)

// These carry out the verdicts of verdict.go.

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

// convict ends a test which showed that load is the cause.
func (c *Controller) convict(g *Group) {
	c.explain(Limited, g.routes...)
	var ease float64
	// A young norm was learned under the overload, so calls that match it may still be slow.
	upwards := g.test.after.slowness.value() < slowFrom
	for _, r := range g.routes {
		if r.healthy == 0 && !g.test.wasTuning {
			r.norm.doubt()
			r.ease = 0
		}
		ease += r.ease
	}
	c.setLimit(g, max(g.limit, min(ease, g.test.crowd/cutBy)/2), g.reason)
	c.startTuning(g, upwards && (ease > 0 || g.test.cuts > 0 || g.test.overran >= 4))
	g.tuning.finder.Cliff = g.test.crowd + g.test.elders
	if g.stretched, g.stretchGap = c.now, firstStretchGap; len(g.routes) > 1 || c.limited > 1 {
		g.stretchGap /= 4 // the groups may be wrong
	}
}

// acquitCrowd ends a route's test, because its part of the crowd is no load.
func (c *Controller) acquitCrowd(r *Route) {
	c.explain(Opened, r)
	r.cleared = r.Group.test.began
	limit := max(r.counted.units/2, 2*r.ease, c.firstLimit(r))
	if t := &r.Group.test; r.counted.units >= 0.75*t.crowd {
		limit = max(limit, min(float64(r.queue.waiters)*r.weight, 4*t.crowd))
	}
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
	share, outage := g.limit/float64(len(g.routes)), g.test.wasDead() && !g.routes[0].blamed
	for _, r := range slices.Clone(g.routes) {
		limit := max(share, 2*r.weight, r.ease/2)
		if outage {
			limit = max(limit, min(8*r.ease, float64(r.queue.waiters)*r.weight))
		}
		c.open(r, limit, Demand)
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

// climbBack ends a test whose cut has not helped, of a group that stays suspect. The limit
// rises by probes and stretches, which stop at a knee.
func (c *Controller) climbBack(g *Group) {
	c.explain(Limited, g.routes...)
	for _, r := range g.routes {
		if slowness := r.inTest.slowness.value(); slowness > 1 && c.limited == 1 {
			r.norm.slowBy(slowness)
			r.healthy = 0
		}
	}
	c.startTuning(g, true)
	g.tuning.finder.Cliff = g.test.crowd + g.test.elders
	g.stretched, g.stretchGap = c.now, firstStretchGap/4
}

// release opens a group that lacks a warrant, wide enough for its waiters.
func (c *Controller) release(g *Group) {
	r := g.routes[0]
	c.explain(Opened, r)
	if r.healthy == 0 {
		r.norm.slowBy(max(r.norm.logMean-r.norm.logTypical, 0))
	}
	c.open(r, max(g.test.crowd+g.test.elders, r.counted.units+min(g.queue.waiting.units, 2*g.limit)), Demand)
	g.brake.reopened = true
}

// lift opens a group whose limit is no longer needed, or can no longer be judged. Each route's
// brake starts from that limit.
func (c *Controller) lift(g *Group) {
	c.explain(Opened, g.routes...)
	limit := g.limit
	for _, r := range slices.Clone(g.routes) {
		c.open(r, limit, g.reason)
		r.Group.reason = g.reason
	}
}
