package control

import (
	"cmp"
	"math"
	"time"

	"github.com/permitgate/permitgate/adaptive/internal/knee"
)

const (
	tuningAllowance = 3.0 // times the usual one, since probes slow calls down
	dropCost        = 2.0 // times its duration, for a call that meets overload ("backend refuses")

	// These are in allowances.
	openAfter  = 24 // with no waiter
	stallAfter = 8  // with waiters and no admission, as behind calls that hang
	slowSpan   = 8  // for which a probe may keep a group slow

	slowFrom   = 0.4             // a logarithm: calls take half as long again
	easeMemory = 5 * time.Minute // of the load borne before a dip ("a dip")
)

// tuning is the state of a group that has found load to be the cause of its trouble.
type tuning struct {
	finder     knee.Finder
	abandoned  float64 // the cost of the calls cancelled since the last sample
	samples    int
	succeeding float64       // the share of the last few samples
	slowness   float64       // of recent calls, on average
	lastQuick  time.Duration // when that was last not slow
}

func (t *tuning) isSlow() bool { return t.slowness > slowFrom }

// staysSlow reports whether a group has been slow for longer than a probe explains.
func (c *Controller) staysSlow(g *Group) bool {
	return g.state == Tuning && c.now-g.tuning.lastQuick >= slowSpan*g.pace()
}

// slownessWithout is the recent slowness of its other routes, by their units in flight.
func (g *Group) slownessWithout(r *Route) float64 {
	var sum, units float64
	for _, other := range g.routes {
		if other != r {
			sum, units = sum+other.recentSlowness*(other.counted.units+1), units+other.counted.units+1
		}
	}
	return sum / max(units, 1)
}

func (c *Controller) startTuning(g *Group, upwards bool) {
	skew, known := 1.0, 0
	for _, r := range g.routes {
		if skew = max(skew, r.norm.skew()); r.healthy > 0 {
			known++
		}
	}
	g.tuning = tuning{finder: knee.New(float64(c.bounds.Least), float64(c.bounds.Most), g.limit, skew, upwards)}
	g.tuning.lastQuick = c.now
	g.tuning.finder.Anchored = 2*known > len(g.routes)
	if c.bounds.Shared {
		g.tuning.finder.InStep()
	}
	c.enter(g, Tuning)
}

func (c *Controller) resumeTuning(g *Group) {
	g.tuning.lastQuick, g.tuning.slowness = c.now, 0
	g.tuning.finder.Resume(g.limit, g.counted.units)
	c.enter(g, Tuning)
}

// tunesAlone reports whether a group is tuning, and no other is limited. Two groups on
// one backend would each take the other's load for the norm.
func (c *Controller) tunesAlone(g *Group) bool {
	return g.state == Tuning && c.limited == 1 && !g.tuning.finder.Anchored
}

// sample tells the finder of a call that has ended.
func (c *Controller) sample(g *Group, r *Route, k *call) {
	t := &g.tuning
	if r.yardstick == 0 {
		r.yardstick = float64(cmp.Or(r.healthy, r.norm.typical(), k.took))
	}
	cost := float64(k.took) / r.yardstick
	switch k.result {
	case Cancelled, spoiled:
		// Otherwise a backend whose slow calls all lose their clients would seem never to slow down.
		t.abandoned += cost
		return
	case Failed:
		cost = dropCost * max(cost, 1) // or a quick refusal would look good
	case Succeeded:
		t.slowness += (r.slowness(k.took) - t.slowness) / 32
		r.recentSlowness += (r.slowness(k.took) - r.recentSlowness) / 8
	default:
		return
	}
	t.samples, t.succeeding = t.samples+1, t.succeeding+(count(k.result == Succeeded)-t.succeeding)/16
	if r.norm.mostlyFails() && t.succeeding > 0.5 && len(g.routes) == 1 {
		r.norm.succeeding.value = t.succeeding // the norm was learned under the overload
	}
	t.finder.Observe(knee.Sample{
		Ended: c.Epoch + c.now, Took: k.took, Cost: cost + t.abandoned, Weight: k.weight, Active: g.counted.units,
		Full: g.queue.waiting.calls > 0 || g.counted.units+k.weight > g.limit, Dropped: k.result == Failed,
	})
	t.abandoned = 0
	c.followFinder(g)
}

func (c *Controller) followFinder(g *Group) {
	t := &g.tuning
	if t.finder.Limit > g.limit {
		c.explain(Raised, g.routes...)
	} else if t.finder.Limit < g.limit {
		c.explain(Lowered, g.routes...)
	}
	if g.limit = t.finder.Limit; t.finder.Move != knee.Stayed {
		g.reason = [...]Reason{knee.Rose: Demand, knee.Probed: Probe, knee.Slowed: Latency, knee.Dropped: Overload}[t.finder.Move]
	}
}

// shift changes the limit by the units of a route that has come or gone.
func (c *Controller) shift(g *Group, units float64) {
	g.tuning.finder.Shift(math.Max(units, -g.limit*3/4))
	g.limit = g.tuning.finder.Limit
}

func (c *Controller) reviewTuning(g *Group) {
	pace, q := g.pace(), &g.queue
	g.tuning.finder.Recalled = 0
	for _, r := range g.routes {
		memory := easeMemory
		if r.counted.units > r.ease && g.tuning.slowness < slowFrom/2 && !g.tuning.finder.Rising() {
			memory = r.norm.span()
		}
		r.ease += (r.counted.units - r.ease) * min(1, float64(c.now-c.reviewed)/float64(memory))
		g.tuning.finder.Recalled += r.ease
	}
	switch empty := min(q.emptyFor(c.now), c.now-g.since); {
	case empty >= openAfter*pace || g.isBlind():
		c.lift(g)
	case g.lacksWarrant():
		c.release(g)
	case c.isDueForStretch(g):
		c.startStretch(g)
	case q.waiting.calls > 0 && c.now-max(g.progressed, q.began) >= stallAfter*pace:
		c.startTest(g, Latency)
	default:
		if !g.tuning.isSlow() {
			g.tuning.lastQuick = c.now
		}
		g.shortenQueues()
		g.tuning.finder.Tick(c.Epoch+c.now, g.slowest(), g.weight())
		c.followFinder(g)
	}
}
