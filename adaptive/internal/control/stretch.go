package control

import (
	"math"
	"slices"
	"time"
)

const (
	stretchBy   = 2.0
	stretchSpan = 3 // allowances, for each step of a stretch

	// Each stretch costs goodput, so they grow rare while they change nothing. These are in allowances.
	firstStretchGap   = 24
	longestStretchGap = 400

	// A step waits this long at most for the callers that it has let in to get a processor.
	longestWaking = time.Second
)

// A stretch doubles one group's limit for a moment, while the other limits stand still. The
// routes that slow down share a backend, whichever groups they were in. If none does, the
// limit was too low, and doubles again.
type stretch struct {
	group *Group  // nil if there is no stretch
	from  float64 // its highest limit at which the routes were on time
}

// isDueForStretch reports whether a limit that keeps callers waiting may be wrong for some of them.
func (c *Controller) isDueForStretch(g *Group) bool {
	if c.stretch.group != nil || g.queue.waiting.calls == 0 || g.limit >= float64(c.bounds.Most) ||
		c.now-g.stretched < scale(g.meanDue(), g.stretchGap) {
		return false
	}
	// A small replica can double its limit without slowing a shared backend, so that proves nothing.
	// Nor is a queue of a moment worth the risk ("calls abandoned at 0.4 s").
	mayBeTooLow := !g.tuning.finder.Confirmed && !c.bounds.Shared && c.now-g.queue.began >= 4*g.pace()
	mayBeMisgrouped := len(g.routes) > 1 || c.limited > 1
	anyClimbing := slices.ContainsFunc(c.Groups, func(other *Group) bool {
		return other.state == Tuning && other.tuning.finder.Climbing()
	})
	return (mayBeTooLow || mayBeMisgrouped) && !g.tuning.finder.Rising() && !anyClimbing
}

func (c *Controller) startStretch(stretched *Group) {
	for _, g := range c.Groups {
		if g.state == Tuning {
			c.setLimit(g, g.tuning.finder.Settled(), g.reason)
			c.enter(g, Stretching)
		}
	}
	c.stretch = stretch{stretched, stretched.limit}
	c.stretchFurther()
}

func (c *Controller) stretchFurther() {
	g := c.stretch.group
	c.explain(Stretched, g.routes...)
	c.setLimit(g, stretchBy*g.limit, Demand)
	for _, g := range c.Groups {
		if g.state == Stretching {
			c.enter(g, Stretching)
		}
	}
}

// lateness adds up the evidence that its routes are late: of all, and of those that seem so.
func (g *Group) lateness() (ofAll, ofLate float64) {
	for _, r := range g.routes {
		ofAll += r.inTest.lateness
		if r.inTest.lateness >= decided/2 {
			ofLate += r.inTest.lateness
		}
	}
	return ofAll, ofLate
}

func (c *Controller) reviewStretch() {
	g := c.stretch.group
	switch {
	case g == nil:
	case g.Dissolved() || g.state != Stretching:
		c.endStretch()
	case c.stretchHasAnswer(g):
		c.judgeStretch(g)
	}
}

// stretchHasAnswer gives a step longer if there are other routes for it to reach, and longer
// still while routes that hold much of the limit could be either late or on time.
func (c *Controller) stretchHasAnswer(g *Group) bool {
	age, span := c.now-g.since, stretchSpan*g.meanDue()
	if age < span/2 || age < span && (len(g.routes) > 1 || c.limited > 1) {
		return false
	}
	var undecided float64
	for _, r := range g.routes {
		if math.Abs(r.inTest.lateness) < decided && r.queue.waiters > 0 {
			undecided += r.counted.units
		}
	}
	lateness, _ := g.lateness()
	stillWaking := g.queue.waiting.calls > 0 && !g.isPressed() && age < longestWaking
	return !stillWaking && (undecided <= g.limit/4 || age >= 2*span) || lateness >= 3*decided
}

// judgeStretch takes it a step further or ends it. If the higher limit has served every waiter
// and slowed nobody, it stays.
func (c *Controller) judgeStretch(g *Group) {
	ofAll, ofLate := g.lateness()
	pressed, slowed := g.queue.waiting.calls > 0, c.groupsSlowedBy(g)
	late := ofAll >= decided || ofLate >= 1.5*decided

	if !late && len(slowed) == 0 && pressed && g.limit < float64(c.bounds.Most) {
		if ofAll <= -decided && ofLate == 0 {
			c.stretch.from = g.limit
		}
		c.stretchFurther()
		return
	}
	g.stretched, g.stretchGap = c.now, clamp(4*g.stretchGap, firstStretchGap, longestStretchGap)
	if late || len(slowed) > 0 {
		g.tuning.finder.Confirmed = g.tuning.finder.Confirmed || late
		c.regroup(g, slowed)
	}
	c.endStretch()
}

// groupsSlowedBy returns the other groups whose calls have become late during g's stretch.
// It leaves out those that were slowing by themselves, and all if g's own calls are on time.
func (c *Controller) groupsSlowedBy(g *Group) []*Group {
	if own, _ := g.lateness(); own <= -2*decided {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(c.Groups), func(other *Group) bool {
		lateness, _ := other.lateness()
		slowByItself := other.tuning.slowness > slowFrom/2 && !g.tuning.isSlow()
		return other == g || other.state != Stretching || lateness < convincing || slowByItself
	})
}

// regroup takes back a stretch that went past the knee. The routes that it did not slow leave
// the group, and the other groups that it did slow join it.
func (c *Controller) regroup(g *Group, slowed []*Group) {
	limit := c.stretch.from * (1 - c.dismissAloof(g))
	for _, other := range slowed {
		c.explain(Joined, other.routes...)
		limit += other.limit
		for _, r := range slices.Clone(other.routes) {
			c.join(r, g)
		}
	}
	c.setLimit(g, max(limit, g.weight()), Latency)
	if len(slowed) > 0 {
		c.startTuning(g, false)
	}
}

// dismissAloof splits off the routes that have stayed on time through the stretches, once that
// is beyond doubt. It returns the part of the limit that they held.
func (c *Controller) dismissAloof(g *Group) (part float64) {
	var aloof []*Route
	var units, evidence float64
	for _, r := range g.routes {
		if r.aloof = max(r.aloof-r.inTest.lateness, 0); r.aloof >= decided/2 {
			aloof, units, evidence = append(aloof, r), units+r.counted.units, evidence+r.aloof
		}
	}
	if evidence >= decided {
		g.stretchGap = firstStretchGap
	}
	if evidence < 1.5*decided || len(aloof) == len(g.routes) {
		return 0
	}
	part = units / max(g.limit, g.counted.units)
	c.splitOff(aloof)
	return part
}

// splitOff gives routes a group of their own, which will be the next to stretch.
func (c *Controller) splitOff(routes []*Route) {
	c.explain(Left, routes...)
	g := c.newGroup()
	for _, r := range routes {
		c.join(r, g)
		r.aloof = 0
	}
	c.setLimit(g, max(g.counted.units, g.weight()), Demand)
	c.startTuning(g, true)
}

func (c *Controller) endStretch() {
	c.stretch = stretch{}
	for _, g := range c.Groups {
		if g.state == Stretching {
			c.resumeTuning(g)
		}
	}
}
