package control

import (
	"math"
	"time"
)

// A demand is how many callers a route has of late, and what is usual. Rates are in
// callers a nanosecond.
type demand struct {
	arrived float64    // since the last review
	rates   [2]float64 // over the last window, and the last four
	surged  time.Duration

	// These are averages over the time that the route was open and not suspect.
	usualRate float64
	ease      float64 // units in flight
	easeCalls float64 // the same in calls
	calmFor   time.Duration
}

// demandWindow is long enough to count callers in, and short enough to show the start of a surge.
func (r *Route) demandWindow() time.Duration { return max(2*r.norm.due(), time.Second/2) }

// isNew reports whether it has been calm for too short a time for anything to be usual.
func (r *Route) isNew() bool { return r.calmFor < min(4*r.demandWindow(), 12*time.Second) }

func (c *Controller) reviewDemand(r *Route) {
	d, passed, window := &r.demand, c.now-c.reviewed, float64(r.demandWindow())
	if passed == 0 {
		return
	}
	rate := d.arrived / float64(passed)
	d.arrived = 0
	if r.Group.state == Open && !r.isSuspect() {
		d.calmFor = min(d.calmFor+passed, r.norm.span())
		gain := min(1, float64(passed)/float64(d.calmFor))
		d.usualRate += (rate - d.usualRate) * gain
		d.ease += (r.counted.units - d.ease) * gain
		d.easeCalls += (float64(r.counted.calls) - d.easeCalls) * gain
	}
	surges := r.isNew()
	for i, window := range [...]float64{window, 4 * window} {
		d.rates[i] = rate + (d.rates[i]-rate)*math.Exp(-float64(passed)/window)
		usual := d.usualRate * window
		surges = surges || d.rates[i]*window > 1.25*usual+2*math.Sqrt(usual)+1
	}
	if surges {
		d.surged = c.now
	}
}

// isToBlame reports whether a route's own load is a likely cause of its trouble: it has more
// callers than usual, or the trouble has come back with its load. Any other has more likely
// met a passing fault, or suffers from the load of another route.
func (c *Controller) isToBlame(r *Route) bool {
	return r.blamed || c.now-r.surged <= r.demandWindow() || c.hasJustReopened(r.Group)
}

func (c *Controller) hasJustReopened(g *Group) bool {
	const allowances = 24
	return g.state == Open && g.brake.reopened && c.now-g.since < allowances*g.pace()
}
