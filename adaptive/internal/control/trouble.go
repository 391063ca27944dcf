package control

import (
	"math"
	"time"
)

const (
	crowdCalls = 16 // in flight on late routes, to act before any brake is full ("30 routes at 2x")

	// Trouble has one cause if it begins within this many of a route's allowances.
	togetherWithin = 8
)

// answerTrouble finds a limit for each route whose calls are late or failing.
func (c *Controller) answerTrouble() {
	var calls, usualCalls float64 // on the suspect routes
	for _, r := range c.Routes {
		if r.isSuspect() {
			// A new route on which nothing succeeds may have been overloaded all along.
			bornBuried := r.isNew() && c.now-r.norm.lastSuccess > 2*r.norm.due()
			calls, usualCalls = calls+float64(r.counted.calls), usualCalls+r.easeCalls*count(!bornBuried)
		}
	}
	pilingUp := calls >= max(crowdCalls, 2*usualCalls)
	for _, r := range c.Routes {
		g := r.Group
		switch {
		case g.state == Testing && !r.blamed && c.isToBlame(r):
			r.blamed = true // its surge took this long to show
			if home := c.sharedTrouble(r, true); home != nil && home != g {
				c.adopt(home, r)
			}
		case g.state == Open && c.coldTest(r) != nil:
			c.adopt(c.coldTest(r), r)
		case g.state == Testing || !r.isSuspect():
		case g.state == Stretching && !c.isFailing(r):
		default:
			c.answerSuspect(r, pilingUp)
		}
	}
}

// coldTest returns a test of new routes that this new one should join. Neither has a norm by
// which to see that they bury one backend together ("30 routes, from cold").
func (c *Controller) coldTest(r *Route) *Group {
	if !r.isNew() || r.norm.successes == 0 || r.queue.waiters == 0 {
		return nil
	}
	for _, g := range c.Groups {
		crowdIsEnding := g.test.before.succeeded+g.test.before.failed > 0
		if g.state == Testing && g.routes[0].isNew() && g.test.began != r.cleared && weighsAlike(r, g) && crowdIsEnding {
			return g
		}
	}
	return nil
}

// answerSuspect acts on lateness only once load has built up, since otherwise there is none to cut.
func (c *Controller) answerSuspect(r *Route, pilingUp bool) {
	g, why := r.Group, Latency
	if c.isFailing(r) {
		why = Overload
	}
	inTrouble := why == Overload || r.late.rings() || g.state == Open && c.brakeIsStuck(g)
	switch home := c.sharedTrouble(r, inTrouble); {
	case home == g:
		c.startTest(g, why)
	case home != nil:
		c.adopt(home, r)
	case inTrouble && (why == Overload || g.queue.waiting.calls > 0 || pilingUp):
		c.testAlone(r, why)
	}
}

// isFailing waits for the alarm to last, since one batch of failures is no trend. A
// single call in flight is no load to cut.
func (c *Controller) isFailing(r *Route) bool {
	return r.failing.rings() && (!r.norm.isMixed() || r.late.rings()) && c.now-r.failing.raised >= r.norm.due() && r.Group.counted.calls > 1
}

// sharedTrouble returns a group whose other routes are in the same trouble as this one.
// A rare route may not yet be sure of its own, and so need only have had no call on time
// since that group's began.
func (c *Controller) sharedTrouble(r *Route, sure bool) *Group {
	if !c.isToBlame(r) {
		return nil
	}
	lately := c.now - max(togetherWithin*r.norm.due(), time.Second)
	for _, g := range c.Groups {
		t := &g.test
		switch {
		case g == r.Group:
			if sure && g.slownessWithout(r) > slowFrom {
				return g
			}
		case g.state == Testing && r.cleared == t.began, !g.routes[0].blamed, !weighsAlike(r, g):
			// That group's trouble is not from this route's load.
		case g.state == Testing && (t.began >= lately || g.isCrowded() && (t.lastDrained > max(t.began, c.now-2*g.pace()) || !r.norm.known())):
			if sure || r.Group.state == Open && r.lastOnTime < t.began && max(r.late.evidence, r.failing.evidence) >= convincing/2 {
				return g
			}
		case g.state == Tuning && sure && (c.staysSlow(g) || r.Group.state == Open && (g.tuning.isSlow() || g.tuning.finder.Rising())):
			return g
		}
	}
	return nil
}

// weighsAlike reports whether one limit, in units, could mean the same to a route and a group.
func weighsAlike(r *Route, g *Group) bool {
	return math.Abs(math.Log(r.weight/g.routes[0].weight)) < math.Log(4)
}

// testAlone starts a test of one route. The others in its group go on without it.
func (c *Controller) testAlone(r *Route, why Reason) {
	r.blamed = c.isToBlame(r)
	if old := r.Group; len(old.routes) > 1 {
		limit, g := old.limit, c.separate(r)
		c.shift(old, -min(g.counted.units, limit/2))
		g.limit, old.stretchGap = limit, min(old.stretchGap, firstStretchGap)
	}
	c.startTest(r.Group, why)
}

// adopt moves a route to a group that is in the same trouble.
func (c *Controller) adopt(g *Group, r *Route) {
	c.explain(Joined, r)
	old, units := r.Group, min(r.counted.units/cutBy, r.ease)
	if old.state == Tuning {
		c.shift(old, -min(r.counted.units, old.limit/2))
	}
	r.blamed, g.stretchGap = true, min(g.stretchGap, firstStretchGap)
	c.join(r, g)
	if g.state == Tuning {
		c.shift(g, units)
	} else if g.test.enrol(r); g.test.cuts == 0 {
		c.setLimit(g, g.cutLimit(), g.reason)
	} else if !g.test.dead {
		c.setLimit(g, g.limit+units, g.reason)
	}
	r.record = record{joined: c.now}
}
