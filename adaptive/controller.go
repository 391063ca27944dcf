package adaptive

import "math"

const (
	dropCost = 2.0  // a call that meets overload costs this many times its duration
	cutBy    = 4.0  // what a collapse divides the limit by
	minRound = 10.0 // calls

	// A round shows a change in the backend if its level is off by both of these.
	changeErrors = 4.0 // standard errors
	changeLevel  = 0.2

	crowd = 0.5 // a rise in the share of full calls that shows a crowd arriving

	// A rest is counted in measurements, each as long as the next probe's can be.
	restPerStay = 0.5
	maxRest     = 3.0
	minMeasure  = 3.0  // rounds
	restRounds  = 30.0 // the longest rest, however noisy the backend
)

// A controller finds the knee of a backend: the load up to which calls cost the
// same, and beyond which they only slow each other down. It is a pure function of
// its samples.
//
// It keeps no idea of the latency that is normal, which would drift. It rests at a
// limit, probes another, and compares what calls cost at the two (probe.go). It
// counts time in rounds, in each of which those in flight are replaced once.
type controller struct {
	least, most int64
	verdict

	settling  float64 // rounds to skip, until calls show the present conditions
	abandoned float64 // nanoseconds of cancelled work since the last sample
	wasFull   float64 // the last round's share of full calls
	refusing  bool    // the last drop was not a timeout
	round     window  // the one under way
	here      window  // earlier rounds at this limit
	before    window  // the rounds before the last probe, until the backend changes

	from     int64   // the limit that the probe under way left; 0 during a rest
	step     float64 // of that probe or the next, as the logarithm of a ratio of limits
	stays    float64 // probes in a row that have not led further
	rested   float64 // calls
	cliff    float64 // the load at the last collapse; 0 once the limit has passed it
	kneeSeen bool    // by some probe, beyond doubt, since the last collapse

	noise noise
	watch collapseWatch
}

type verdict struct {
	limit  int64
	reason Reason
}

// newController probes downwards first. That costs a large backend a few rounds,
// where a probe upwards could make every call to a small one late.
func newController(least, most, first int64) controller {
	return controller{
		least: least, most: most, verdict: verdict{first, ReasonInitial},
		step: -maxStep, noise: noise{skew: 1},
	}
}

// abandon notes work that was cancelled. It is no sample, but its time is added to
// the next call's cost. Otherwise a backend whose slow calls all lose their clients
// would seem never to get slower.
//
// If they all do there is no next call. So while the limiter is jammed, with waiters
// giving up and nothing succeeding, work that was already overdue counts towards a
// collapse. Callers who merely cancel leave a healthy backend before that.
func (c *controller) abandon(s sample, jammed bool) {
	c.abandoned += s.nanoseconds()
	if s.dropped = true; jammed && s.full && c.watch.overdue(s) && c.watch.sees(s) {
		c.cut(float64(s.active))
	}
}

func (c *controller) observe(s sample) {
	if s.weight > c.limit {
		s.weight, s.active = c.limit, c.limit // it ran alone, and says nothing of a higher load
	}
	cost := s.nanoseconds()
	if s.dropped {
		cost = dropCost * max(cost, c.watch.typical()) // or a quick refusal would look good
		c.refusing = !s.late
	}
	cost, c.abandoned = cost+c.abandoned, 0

	switch {
	case c.watch.sees(s):
		c.cut(float64(s.active))
	case c.settling > 0:
		c.settling -= s.rounds()
	default:
		if c.round.add(s, cost); c.round.calls >= c.roundSize(&c.round) {
			c.endRound()
		}
	}
}

// cut answers a collapse, in which costs show nothing. It cuts deep, because the
// backend may still be working on calls that have timed out.
func (c *controller) cut(inFlight float64) {
	c.cliff, c.abandoned = clamp(inFlight, float64(c.limit)/2, float64(c.limit)), 0
	c.move(c.cliff/cutBy, ReasonOverload, inFlight)
	if c.reason == ReasonProbe {
		c.reason = ReasonOverload // the probe had already reached the least limit
	}
	c.startOver(maxStep)
	c.noise, c.kneeSeen = noise{skew: c.noise.skew, by: c.noise.by}, false // the variances of a collapse are no guide
}

func (c *controller) startOver(step float64) {
	c.here, c.before, c.from, c.step, c.stays = window{}, window{}, 0, step, 0
}

func (c *controller) endRound() {
	round := c.round
	c.round = window{}
	c.noise.learn(&round, &c.here)
	crowded := round.fullShare()-c.wasFull > crowd
	c.wasFull = round.fullShare()
	if c.from != 0 {
		c.here.merge(round, math.MaxFloat64)
		c.judge()
	} else if rise := c.change(&round); rise != 0 {
		c.startOver(clamp(-rise, -maxStep, maxStep))
	} else if crowded {
		c.here = window{} // these calls began before the crowd
	} else {
		c.rest(round)
	}
}

// change returns how far the level has risen, if the backend is not what it was.
func (c *controller) change(round *window) float64 {
	for _, earlier := range []*window{&c.here, &c.before} {
		if earlier.calls == 0 {
			continue
		}
		rise, doubt := c.noise.rise(c.noise.by, earlier, round)
		bound := max(changeErrors*doubt, changeLevel)
		if earlier == &c.before {
			bound += math.Abs(span(earlier, round)) // which the probe's own move may explain
		}
		if math.Abs(rise) > bound {
			return rise
		}
	}
	return 0
}

// rest measures the present limit, for longer the more probes have confirmed it.
func (c *controller) rest(round window) {
	size := c.roundSize(&round)
	measure := max(c.noise.callsFor(c.stepSize(&round), &round), minMeasure*size)
	c.here.merge(round, maxRest*measure)
	c.rested += round.calls
	if c.rested >= min(restPerStay*c.stays*measure, maxRest*measure, restRounds*size) {
		c.probe(&round)
	}
}

func (c *controller) roundSize(w *window) float64 {
	return max(minRound, c.noise.turnover()*w.callsInFlight())
}

// move sets the limit as near to the wanted one as the bounds allow.
func (c *controller) move(wanted float64, why Reason, inFlight float64) {
	limit := c.most
	if wanted < float64(c.most) {
		limit = min(c.most, max(c.least, int64(math.Round(wanted))))
	}
	c.rested = 0
	if limit != c.limit {
		untilItFits := math.Log(clamp(inFlight/float64(limit), 1, cutBy))
		c.settling = untilItFits + c.noise.turnover()
		c.verdict, c.round, c.here = verdict{limit, why}, window{}, window{}
	}
}

func clamp(x, least, most float64) float64 { return min(max(x, least), most) }
