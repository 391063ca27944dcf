package adaptive

import "math"

// A probe measures the slope of the level of cost against the logarithm of the units
// in flight. By Little's law it is 0 where throughput grows in step with them, 1
// where throughput stands still, and more where it falls.
const (
	keepSlope = 0.5 // up to here the higher of two limits is better
	undoSlope = 1.0 // and from here the lower; in between, one in between
	downSlope = 0.9 // from here a probe downwards leads to another
)

// Steps.
const (
	minStep    = 0.13
	maxStep    = math.Ln2
	waryStep   = 0.25 // upwards, near the load of a collapse
	nearCliff  = 0.6  // of that load
	wideStays  = 2.0  // probes that may fail before steps narrow, with no knee in sight
	probeHolds = 25.0 // the longest probe, in mean durations; noise gets wider steps instead
)

// Evidence.
const (
	sureErrors   = 2.0  // standard errors by which a probe may end early
	clearErrors  = 2.5  // and by which a rise is beyond doubt
	fewSuccesses = 16.0 // to compare with, when most calls are dropped
)

// When to probe.
const (
	pressed    = 0.03  // share of calls that end on a full gate: a higher limit may help
	saturated  = 0.4   // the same share: the limit sets the load
	dropping   = 0.1   // share of calls that meet overload: a lower limit may help
	calmRounds = 200.0 // between probes while nobody waits, as drops may be the clients' haste
	firstCalm  = 8.0   // the same at first, if the backend refuses calls
	headroom   = 2.5   // standard deviations of the units in flight, when demand is met
)

// probe moves the limit by a step, if the last round gives a reason to.
func (c *controller) probe(last *window) {
	limit, ceiling := float64(c.limit), c.ceiling(last)
	canRise := last.fullShare() > pressed && limit < ceiling
	canFall := (c.here.fullShare() > saturated || c.here.dropShare() > dropping) && c.limit > c.least
	switch {
	case !canRise && !canFall:
		return
	case last.dropShare() == 1 && (c.step > 0 || !canFall):
		return // in an outage every limit looks as good as the next
	case !canFall:
		c.step = math.Abs(c.step)
	case c.step < 0 && c.here.dropShare() > 0.5 && c.here.calls-c.here.dropped < fewSuccesses:
		return // too few to compare
	case !canRise && c.step > 0:
		if last.fullShare() > pressed || c.rested > c.calm()*c.roundSize(last) {
			c.turn()
		}
		return
	}

	c.from, c.before = c.limit, c.here
	c.step = math.Copysign(c.stepSize(&c.here), c.step)
	if limit > c.cliff {
		c.cliff = 0
	} else if limit*math.Exp(c.step) > nearCliff*c.cliff {
		c.step = min(c.step, waryStep)
	}
	inFlight, oneCall := c.here.unitsInFlight(), math.Round(c.here.meanWeight())
	if c.step > 0 {
		c.move(max(min(limit*math.Exp(c.step), ceiling), limit+oneCall), ReasonDemand, inFlight)
	} else {
		limit = min(limit, inFlight)
		c.move(min(limit*math.Exp(c.step), limit-oneCall), ReasonProbe, inFlight)
	}
}

// calm is how many rounds of drops to bear while nobody waits. Refusals are not the
// clients' haste, so it takes several probes to show that no lower limit ends them.
func (c *controller) calm() float64 {
	if c.refusing {
		return min(firstCalm*square(c.stays), calmRounds)
	}
	return calmRounds
}

// ceiling keeps the limit near a demand that is met. One far above it would be
// untested, and no protection when the demand or the backend changes.
func (c *controller) ceiling(last *window) float64 {
	if last.fullShare() >= saturated {
		return float64(c.most)
	}
	return min(float64(c.most), c.here.unitsInFlight()+headroom*c.here.swing())
}

func (c *controller) stepSize(w *window) float64 {
	calls := probeHolds * max(minRound, w.callsInFlight())
	if c.noise.by == arithmetic {
		calls *= math.Sqrt(c.noise.skew)
	}
	return clamp(max(math.Abs(c.step), c.noise.stepFor(calls, w)), minStep, maxStep)
}

// judge ends the probe, once it has an answer.
func (c *controller) judge() {
	up, from := c.step > 0, c.from
	low, high, lowLimit, highLimit := &c.before, &c.here, float64(from), float64(c.limit)
	if !up {
		low, high, lowLimit, highLimit = high, low, highLimit, lowLimit
	}
	slope, known := c.slope(low, high)
	if !known {
		return
	}
	c.from = 0
	why := ReasonLatency
	if high.dropShare() > low.dropShare()+dropping {
		why = ReasonOverload
	}
	share := clamp((undoSlope-slope)/(undoSlope-keepSlope), 0, 1)
	if !up && share < 1 {
		c.reason = why
	}

	switch inFlight := c.here.unitsInFlight(); {
	case up && share > 0.5 && high.fullShare() < saturated:
		c.move(clamp(c.ceiling(high), lowLimit+1, highLimit), ReasonDemand, inFlight)
		c.stays = 0
	case up && slope < keepSlope, !up && slope > downSlope:
		c.step, c.stays = clamp(2*c.step, -maxStep, maxStep), 0
		c.probe(&c.here)
	default:
		if !up {
			why = ReasonDemand
		}
		c.move(lowLimit*math.Pow(highLimit/lowLimit, share), why, inFlight)
		c.turn()
	}
}

// turn reverses the direction. Steps stay wide until a probe has clearly met the knee
// or several have failed, or one misled by noise would leave the limit crawling.
func (c *controller) turn() {
	if c.kneeSeen || c.stays >= wideStays {
		c.step /= 2
	}
	c.step, c.stays, c.rested = -c.step, c.stays+1, 0
}

// slope is known once it is clearly on one side, or the probe has had its calls.
//
// The geometric mean is the steadier, but is blind to a few long calls that slow
// down among many short ones that do not, such as hits in a cache. If the arithmetic
// mean sees a knee that it misses, that one takes over until both see the knee.
func (c *controller) slope(low, high *window) (slope float64, known bool) {
	run := max(span(low, high), math.Abs(c.step)/2) // demand may not have filled the higher limit
	knee := (keepSlope + undoSlope) / 2 * run
	rise, doubt := c.noise.rise(c.noise.by, low, high)
	if math.Abs(rise-knee) < sureErrors*doubt && c.here.calls < c.noise.callsFor(max(run, math.Abs(c.step)), &c.here) {
		return 0, false
	}
	c.kneeSeen = c.kneeSeen || rise > max(knee, clearErrors*doubt)
	other, doubt := c.noise.rise(c.noise.by.other(), low, high)
	switch {
	case c.noise.by == geometric && rise < knee && other > max(knee, max(rise, 0)+clearErrors*doubt):
		c.noise.by, rise = arithmetic, other
	case c.noise.by == arithmetic && other > max(knee, rise/2, clearErrors*doubt):
		c.noise.by = geometric
	}
	return rise / run, true
}

// span is how far apart the loads of two windows are, in the units of a step.
func span(a, b *window) float64 { return math.Log(b.unitsInFlight() / a.unitsInFlight()) }
