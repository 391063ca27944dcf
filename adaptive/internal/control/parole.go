package control

import "time"

const (
	// The pause between paroles grows, as each costs goodput ("a cheap route beside a costly one").
	firstParole   = time.Second / 2
	longestParole = 30 * time.Second
	paroleSpan    = 6 // allowances for which the group is watched
)

// A parole is a route's trial outside the group that it was in.
type parole struct {
	from     *Group
	units    float64 // that it took with it
	slowness float64 // of the group, as it left
}

// reviewParole lets out a route that is losing callers, now and then. If it shares the
// group's bottleneck it slows the others down, and is soon back. If not, it stays out
// ("a healthy route stalls as another overloads").
func (c *Controller) reviewParole(g *Group) {
	t := &g.tuning
	if len(g.routes) == 1 || c.now < t.nextParole || t.finder.Rising() && !t.isSlow() {
		return
	}
	t.nextParole = c.now + firstParole
	probed := t.isSlow() && !c.staysSlow(g) // then only a route that has stayed quick is let out
	var chosen *Route
	for _, r := range g.routes {
		if r.losses < max(10, r.admissions/10) || c.now-r.lastLoss > firstParole || probed && r.recentSlowness > slowFrom/2 {
			continue
		}
		if chosen == nil || r.paroles < chosen.paroles || r.paroles == chosen.paroles && r.recentSlowness < chosen.recentSlowness {
			chosen = r
		}
	}
	if chosen == nil {
		return
	}
	c.explain(Paroled, chosen)
	chosen.paroles++
	span := paroleSpan * max(chosen.norm.due(), g.meanDue())
	t.heldUntil, t.nextParole = c.now+span, c.now+span+t.paroleEvery
	t.paroleEvery = min(2*t.paroleEvery+span, longestParole)
	units := chosen.counted.units
	c.shift(g, -units)
	c.open(chosen, max(1.5*units, 2*chosen.weight, chosen.ease), Demand)
	chosen.Group.brake.parole = parole{from: g, units: units, slowness: t.slowness}
}

// onParole reports whether an open group's route has only just left another.
func (c *Controller) onParole(g *Group) bool {
	from := g.brake.parole.from
	return g.state == Open && from != nil && !from.Dissolved() && from.state == Tuning && c.now < from.tuning.heldUntil
}

// brokenParole returns the group that a route has just left, if that has slowed down since.
// A route that is late again also goes back if the group's calls are too long to tell yet.
func (c *Controller) brokenParole(r *Route) *Group {
	g, p := r.Group, r.Group.brake.parole
	if !c.onParole(g) {
		return nil
	}
	rise := p.from.tuning.slowness - p.slowness
	if rise > slowFrom || r.late.rings() && (rise > slowFrom/2 || 2*g.pace() < p.from.meanDue()) {
		return p.from
	}
	return nil
}
