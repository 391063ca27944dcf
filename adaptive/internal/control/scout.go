package control

import (
	"math"
	"time"
)

const (
	scoutShare = 16.0 // a test has one scout in flight for this many calls of its crowd

	// The longest that a test lets nobody in, so that hung calls cannot trap it ("a 10 s hang").
	scoutEvery = time.Second
)

// While a test's crowd fills its limit, a few scouts are let in above it. If they are on time,
// the crowd is no load: it is streams, or it hangs.
type scouts struct {
	load // in flight
}

// reviewScouts decides how many callers may pass the limit now.
func (c *Controller) reviewScouts(g *Group) {
	t := &g.test
	if g.passes = 0; g.counted.units < g.limit || g.queue.waiting.calls == 0 || c.now-t.began < g.quickest() {
		return
	}
	if g.isCrowded() && !t.dead {
		g.passes = max(int(max(math.Ceil(float64(t.calls)/scoutShare), min(4, float64(t.calls)/8)))-t.scouts.calls, 0)
	}
	if g.passes == 0 && c.now-g.progressed >= g.scoutPause() {
		g.passes = 1
	}
}

// isCrowded reports whether a test's crowd is still far from gone.
func (g *Group) isCrowded() bool { return g.counted.units-g.test.scouts.units > 1.5*g.limit }

// quickest is the shortest allowance of its routes.
func (g *Group) quickest() time.Duration {
	quickest := g.pace()
	for _, r := range g.routes {
		quickest = min(quickest, r.norm.due())
	}
	return quickest
}

// scoutPause is how long a test may let nobody in. It doubles while no scout comes back.
func (g *Group) scoutPause() time.Duration {
	quickest := g.quickest()
	return min(scale(max(quickest, 10*time.Millisecond), math.Exp2(float64(min(g.test.scouts.calls, 16)))), max(scoutEvery, 4*quickest))
}

// judgeScout takes a call that ran beside the crowd, and is on time or late by its route's own
// norm. One of the crowd itself is trusted less than a scout.
func (g *Group) judgeScout(r *Route, onTime bool, trust float64) {
	if g.counted.units >= g.test.crowd/2 { // or the crowd's going explains it
		r.inTest.crowdless = max(r.inTest.crowdless-trust*r.norm.lateOdds(onTime), 0)
	}
}
