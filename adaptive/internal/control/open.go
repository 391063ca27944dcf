package control

import "time"

const (
	// The brake gives way by a factor. It is the greatest only for a large crowd, and after
	// calls that were on time beyond doubt ("bursts of 4 N", against "200 looping clients").
	mostGrowth  = 4.0
	blindGrowth = 2.0
	leastGrowth = 1.25
	levelCalls  = 8 // judged at one level of the brake, to go on to the next

	// Without that evidence the brake gives way after this part of the time that waiters
	// can spare, and within these bounds ("200 streams open one by one").
	sparePart                 = 4
	shortestHold, longestHold = 250 * time.Millisecond, time.Second

	patientHold = 5 * time.Second // if their deadlines are known to allow it ("a route of 2 s calls at 5x")

	// It falls back to a little above the recent peak, or a dip would find it wide open.
	brakeMemory   = 30 * time.Second
	brakeHeadroom = 1.25
)

// A brake keeps a sudden crowd from burying a backend before its first calls are due.
type brake struct {
	raised time.Duration
	judged int // calls admitted since

	peak, earlierPeak float64 // units in flight, in this period of brakeMemory and the last
	periodBegan       time.Duration

	first    float64 // calls, for a new route
	reopened bool    // by a test that left the cause in doubt
}

// open gives a route an open group of its own.
func (c *Controller) open(r *Route, limit float64, why Reason) {
	g := c.separate(r)
	if why != Initial {
		limit = max(limit, r.counted.units)
	}
	c.enter(g, Open)
	r.queue.relax()
	g.stretchGap, r.aloof = 0, 0
	r.blamed = false
	g.brake = brake{raised: c.now, periodBegan: c.now, peak: limit / brakeHeadroom}
	c.setLimit(g, limit, why)
}

func (c *Controller) queued(g *Group, e *Event) {
	g.queue.join(c.now, float64(e.Weight))
	q := &e.Route.queue
	q.untimed = e.Left == 0 || q.untimed && q.waiters > 0
	if q.waiters++; e.Left > 0 {
		e.Route.notePatience(e.Left)
	}
	if g.reason == Initial && c.bounds.FirstInCalls && !g.Dissolved() {
		meanWeight := (g.counted.units + g.queue.waiting.units) / float64(g.counted.calls+g.queue.waiting.calls)
		c.setLimit(g, max(g.limit, g.brake.first*meanWeight), Initial)
	}
	c.nextReview = min(c.nextReview, c.now+g.hold(e.Route)/4)
	if g.state == Open && g.queue.waiting.calls == 1 && g.queue.isLosing(c.now) {
		c.nextReview = min(c.nextReview, c.reviewed+shortestPause) // while this caller is still there
	}
}

func (c *Controller) reviewOpen(g *Group) {
	r, b := g.routes[0], &g.brake
	if r.healthy = 0; r.norm.known() && !r.isNew() {
		r.healthy, r.calmLoad = r.norm.typical(), r.ease
	}
	if g.capped = g.limit >= float64(c.bounds.Most); g.capped && g.queue.emptyFor(c.now) < openAfter*g.pace() {
		g.shortenQueues()
	} else {
		r.queue.relax()
	}

	if waiting := g.queue.waiting; waiting.calls > 0 {
		giveWay := max(b.raised, g.queue.began) + g.hold(r)
		if proven := b.judged >= levelCalls && g.isPressed(); !r.isSuspect() && (proven || c.now >= giveWay) {
			level, oneMore := max(g.limit, g.counted.units), waiting.units/float64(waiting.calls)
			growth := mostGrowth
			if !proven || g.reason == Initial || r.late.evidence > suspicious/3 || waiting.units < mostGrowth*level {
				growth = blindGrowth
			}
			c.explain(Widened, r)
			c.setLimit(g, clamp(level+waiting.units, leastGrowth*level, growth*level+oneMore), Demand)
			b.raised, b.judged = c.now, 0
			giveWay = c.now + g.hold(r)
		}
		c.nextReview = min(c.nextReview, max(giveWay, c.now+r.pause()))
	}

	if c.now-b.periodBegan >= brakeMemory {
		c.setLimit(g, min(g.limit, max(c.firstLimit(r), brakeHeadroom*max(b.peak, b.earlierPeak))), g.reason)
		b.peak, b.earlierPeak, b.periodBegan = g.counted.units, b.peak, c.now
	}
}

// brakeIsStuck reports whether it is time for the brake to give way. It never does for a
// suspect route, which has to be tested instead.
func (c *Controller) brakeIsStuck(g *Group) bool {
	return g.queue.waiting.calls > 0 && c.now >= max(g.brake.raised, g.queue.began)+2*g.hold(g.routes[0])
}

// firstBrake is lower if other new routes have filled one already, since they may all be
// on their way to one backend.
func (c *Controller) firstBrake() float64 {
	first, untried := float64(c.bounds.First), 0.0
	for _, r := range c.Routes {
		untried += float64(r.counted.calls) * count(!r.norm.known())
	}
	if c.bounds.FirstInCalls && untried >= first/2 {
		return first / 4
	}
	return first
}

// firstLimit is the brake of a route that has needed no more.
func (c *Controller) firstLimit(r *Route) float64 {
	if c.bounds.FirstInCalls {
		return float64(c.bounds.First) * r.weight
	}
	return float64(c.bounds.First)
}

// hold is the longest that the brake stays at one level while callers wait.
func (g *Group) hold(r *Route) time.Duration {
	usual := clamp(2*r.norm.due(), shortestHold, longestHold)
	hold := usual
	if patience := r.queue.patience; patience > 0 && !r.norm.known() {
		hold = min(longestHold, patience/2)
	} else if patience > 0 {
		hold = min(clamp(2*r.norm.due(), shortestHold, patientHold), max(patience-r.norm.due(), patience/4)/sparePart)
	}
	if r.queue.untimed {
		hold = min(hold, usual)
	}
	return max(hold, shortestPause)
}
