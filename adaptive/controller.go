package adaptive

import (
	"math"
	"time"
)

var (
	minStep   = 0.15
	maxStep   = math.Ln2
	keepSlope = 0.5
	undoSlope = 1.0
	sure      = 2.0
	precision = 16.0
	maxRest   = 3.0
	minRound  = 10.0
	changeZ   = 4.0
	changeMin = 0.2
	grow      = 2.0
	pressed   = 0.03
	saturated = 0.4
	streakUp  = 0.35
	streakDn  = 0.9
	guardZ    = 2.5
	noiseGain = 0.1
	dropCost  = 4.0
	maxSkew   = 16.0
	restStep  = 0.5
	restFrom  = 0.0
	headroom  = 1.5
	minNoise  = 0.02
	runK      = 8.0
	settleK   = 1.0
	bias      = 0.0
	skewPow   = 0.5
	cut       = 4.0
	maxHolds  = 25.0
	reuse     = 0.0
	shrink    = 2.0
	upBias    = 1.0
)

type controller struct {
	least, most, limit int64
	reason             Reason

	step     float64
	rest     float64
	waited   float64
	from     int64 // the limit before the probe; 0 while resting
	settling float64

	round, here, before window
	spread, drift       [2]float64
	rounds, skew        float64
	by                  mean
	standing            int

	run, usualRun, stale, successes, typical float64
}

func newController(least, most, first int64) controller {
	return controller{least: least, most: most, limit: first, reason: ReasonInitial, step: maxStep, skew: 1, settling: float64(min(first, 16))}
}

func (c *controller) observe(s sample) {
	if c.collapsed(s) {
		c.move(min(float64(c.limit), max(float64(s.active), float64(c.limit)/2))/cut, ReasonOverload, float64(s.active))
		c.from, c.step, c.rest, c.stale = 0, maxStep, 0, float64(s.active-s.weight)
		return
	}
	if c.settling > 0 {
		c.settling -= float64(s.weight)
		return
	}
	cost := float64(max(s.took, 1000))
	if s.dropped {
		cost = dropCost * max(cost, math.Exp(c.typical))
	}
	c.round.add(s, cost)
	if c.round.calls < c.roundSize(&c.round) {
		return
	}
	round := c.round
	c.round = window{}
	if round.fullShare() > saturated {
		c.standing++
	} else {
		c.standing = 0
	}
	if !c.absorb(round) {
		return
	}
	if c.from != 0 {
		c.judge()
	} else if c.waited >= c.rest*c.enough(c.step) {
		c.probe(round)
	}
}

func (c *controller) roundSize(w *window) float64 {
	return max(minRound, math.Pow(c.skew, skewPow)*w.inFlight()/w.meanWeight())
}

func (c *controller) collapsed(s sample) bool {
	if c.stale > 0 {
		c.stale -= float64(s.weight)
		return false
	}
	if !s.dropped {
		c.successes = min(c.successes+1, 32)
		c.usualRun += (c.run - c.usualRun) / c.successes
		c.typical += (math.Log(float64(max(s.took, 1))) - c.typical) / c.successes
		c.run = 0
		return false
	}
	c.run++
	if c.run < runK+12*c.usualRun {
		return false
	}
	c.run = 0
	return true
}

func (c *controller) noise(m mean) float64 { return max(c.spread[m], c.drift[m], minNoise) }

func (c *controller) enough(step float64) float64 { return precision * c.noise(c.by) / (step * step) }

func (c *controller) finest(w *window) float64 {
	calls := maxHolds * max(minRound, w.inFlight()/w.meanWeight())
	if c.by == arithmetic {
		calls *= math.Sqrt(c.skew)
	}
	return min(maxStep, max(minStep, math.Sqrt(precision*c.noise(c.by)/calls)))
}

func (c *controller) absorb(round window) bool {
	c.rounds++
	gain := max(1/c.rounds, noiseGain)
	c.skew += (min(round.skew(), maxSkew) - c.skew) * gain
	for _, m := range []mean{geometric, arithmetic} {
		c.spread[m] += (round.variance(m) - c.spread[m]) * gain
	}
	if c.here.calls > 0 {
		changed := 0.0
		for _, m := range []mean{geometric, arithmetic} {
			change := round.level(m) - c.here.level(m)
			surprise := change * change / (1/round.calls + 1/c.here.calls)
			bound := changeZ * changeZ * c.noise(m)
			c.drift[m] += (min(surprise, bound) - c.drift[m]) * noiseGain / 2
			if m == c.by && surprise > bound && math.Abs(change) > changeMin {
				changed = change
			}
		}
		if c.from == 0 && changed != 0 {
			c.here, c.waited, c.rest = window{}, 0, 0
			c.step = math.Copysign(min(maxStep, math.Abs(changed)), -changed)
			return false
		}
		if c.from == 0 && math.Abs(round.fullShare()-c.here.fullShare()) > 0.6 {
			c.here = window{}
		}
	}
	keep := 1.0
	if c.from == 0 && c.here.calls > 0 {
		keep = min(1, maxRest*c.enough(c.step)/c.here.calls)
	}
	c.here.merge(round, keep)
	c.waited += round.calls
	return true
}

func (c *controller) probe(round window) {
	canRise := round.fullShare() > pressed && c.limit < c.most && round.dropShare() < 1
	canFall := (c.here.fullShare() > saturated || c.here.dropShare() > 0.1) && c.limit > c.least
	if !canRise && !canFall {
		return
	}
	if c.step > 0 && !canRise || c.step < 0 && !canFall {
		c.step = -math.Copysign(max(minStep, math.Abs(c.step)/2), c.step)
		if c.step < 0 && c.rest < maxRest && round.fullShare() <= pressed {
			c.rest++
			c.step = -minStep
			return
		}
	}
	c.from, c.before = c.limit, c.here
	limit, unit := float64(c.limit), math.Round(c.here.meanWeight())
	c.step = math.Copysign(max(math.Abs(c.step), c.finest(&c.here)), c.step)
	if c.step > 0 {
		if round.fullShare() < saturated {
			c.step = min(c.step, maxStep/2)
		}
		c.move(max(limit*math.Exp(c.step), limit+unit), ReasonDemand, c.here.inFlight())
	} else {
		limit = min(limit, c.here.inFlight())
		c.move(min(limit*math.Exp(c.step), limit-unit), ReasonProbe, c.here.inFlight())
	}
}

func (c *controller) judge() {
	low, high, lowLimit, highLimit := &c.before, &c.here, float64(c.from), float64(c.limit)
	if c.step < 0 {
		low, high, lowLimit, highLimit = high, low, highLimit, lowLimit
	}
	span := max(math.Log(high.inFlight()/low.inFlight()), math.Abs(c.step)/2)
	scale := math.Sqrt(1/low.calls+1/high.calls) / span
	slopeBy := func(m mean) (slope, doubt float64) {
		return (high.level(m) - low.level(m)) / span, math.Sqrt(max(c.noise(m), high.variance(m))) * scale
	}
	slope, doubt := slopeBy(c.by)
	mid := (keepSlope + undoSlope) / 2
	need := sure
	if slope > mid && c.step > 0 {
		need *= upBias
	}
	conclusive := math.Abs(slope-mid) >= need*doubt
	if !conclusive && c.here.calls < c.enough(max(span, math.Abs(c.step))) {
		return
	}
	if other, d := slopeBy(1 - c.by); other > mid && other-max(slope, 0) > guardZ*d && (slope < mid || c.by == arithmetic) {
		c.by, slope = 1-c.by, other
	}
	from := c.from
	c.from = 0
	share := min(1, max(0, (undoSlope-slope)/(undoSlope-keepSlope)))
	if c.step > 0 && high.fullShare() < saturated && share > 0.5 {
		// The demand is met.
		c.move(max(lowLimit+1, min(highLimit, headroom*high.inFlight())), ReasonDemand, c.here.inFlight())
		c.rest = 0
		return
	}
	if c.step > 0 && slope < streakUp || c.step < 0 && slope > streakDn {
		c.step = math.Copysign(min(maxStep, math.Abs(c.step)*grow), c.step)
		c.rest = 0
		c.probe(c.here)
		return
	}
	c.move(lowLimit*math.Pow(highLimit/lowLimit, share), ReasonLatency, c.here.inFlight())
	if c.limit == from && c.here.calls == 0 && reuse > 0 {
		c.here.merge(c.before, 1)
	}
	size := math.Abs(c.step)
	if c.step > 0 && conclusive || c.rest > 0 {
		size /= shrink
	}
	c.step = -math.Copysign(max(c.finest(&c.before), size), c.step)
	c.rest = min(maxRest, max(restFrom, c.rest+restStep))
}

func (c *controller) move(to float64, why Reason, inFlight float64) {
	limit := c.most
	if to < float64(c.most) {
		limit = max(c.least, int64(math.Round(to)))
	}
	c.waited = 0
	if limit == c.limit {
		return
	}
	c.settling = settleK*math.Pow(c.skew, skewPow)*min(float64(limit), 2*inFlight) + max(0, inFlight-float64(limit))
	c.limit, c.reason, c.round, c.here = limit, why, window{}, window{}
}

type verdict struct {
	limit   int64
	reason  Reason
	swamped bool
}

func (c *controller) verdict() verdict { return verdict{c.limit, c.reason, c.standing >= 3} }

func (c *controller) typicalSuccess() time.Duration { return time.Duration(math.Exp(c.typical)) }
