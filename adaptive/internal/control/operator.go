package control

import "slices"

// These are what an operator can do to a running controller.

// SetBounds brings every limit within the new bounds.
func (c *Controller) SetBounds(least, most int64) {
	c.bounds.Least, c.bounds.Most = least, most
	for _, g := range c.Groups {
		if g.Limit() < least || g.Limit() > most {
			c.explain(Bounded, g.routes...)
		}
		if c.setLimit(g, g.limit, g.reason); g.state >= Tuning {
			g.tuning.finder.SetBounds(float64(least), float64(most))
		}
	}
	c.nextReview = c.now
}

// Regroup dissolves each group, and carries on with a copy that holds no units and has no
// waiters. It is for a limiter that has to replace its gates.
func (c *Controller) Regroup() {
	for i, old := range c.Groups {
		g := *old
		g.held, g.queue.waiting, old.routes = load{}, load{}, nil
		for _, r := range g.routes {
			r.Group = &g
		}
		if c.Groups[i] = &g; c.stretch.group == old {
			c.stretch.group = &g
		}
	}
	c.nextReview = c.now
}

// Rehearse begins or ends a time in which no limit has any effect on the backend. A test or
// a probe would then mislead, so every route stays open with no brake.
func (c *Controller) Rehearse(on bool) {
	if c.rehearsing == on {
		return
	}
	c.rehearsing, c.nextReview = on, c.now
	for _, r := range slices.Clone(c.Routes) {
		c.explain(Opened, r)
		c.open(r, c.firstLimit(r), Demand)
	}
}
