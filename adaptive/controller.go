package adaptive

import "math"

const (
	minStep   = 0.13
	maxStep   = math.Ln2
	keepSlope = 0.5
	undoSlope = 1.0
	sure      = 2.0
	maxRest   = 3.0
	minRound  = 10.0
	changeZ   = 4.0
	changeMin = 0.2
	grow      = 2.0
	pressed   = 0.03
	saturated = 0.4
	streakUp = 0.5
	streakDn  = 0.9
	guardZ    = 2.5
	dropCost  = 4.0
	restStep  = 0.5
	headroom  = 2.5
	cut       = 4.0
	maxHolds  = 25.0
	restRounds = 3.0
	restHolds = 30.0
	growDn = 2.0
	always = 1.0
	dropping = 0.1
	failing = 0.25
)

type controller struct {
	least, most int64
	verdict

	round, here window
	settling    float64

	step   float64
	probe *probe
	before window
	from int64
	agreed float64
	rested float64

	noise noise
	watch collapseWatch
}

type probe struct{}

type verdict struct {
	limit  int64
	reason Reason
}

func newController(least, most, first int64) controller {
	return controller{
		least: least, most: most, verdict: verdict{first, ReasonInitial},
		noise: noise{skew: 1}, settling: float64(min(first, 16)),
	}
}

func (c *controller) observe(s sample) {
	if c.watch.sees(s) {
		inUse := min(float64(c.limit), max(float64(s.active), float64(c.limit)/2))
		c.move(inUse/cut, ReasonOverload, float64(s.active))
		c.from, c.step, c.agreed, c.before = 0, 0, 0, window{}
		return
	}
	if c.settling > 0 {
		c.settling -= float64(s.weight)
		return
	}
	cost := s.nanoseconds()
	if s.dropped {
		cost = dropCost * max(cost, c.watch.typical())
	}
	c.round.add(s, cost)
	if c.round.calls < c.roundSize(&c.round) {
		return
	}
	round := c.round
	c.round = window{}
	c.noise.learn(&round, &c.here)
	if c.from != 0 {
		c.here.merge(round, math.MaxFloat64)
		c.judge()
	} else {
		c.rest(round)
	}
}

func (c *controller) roundSize(w *window) float64 {
	return max(minRound, c.noise.turnover()*w.callsInFlight())
}

func (c *controller) finest(w *window) float64 {
	calls := maxHolds * max(minRound, w.callsInFlight())
	if c.noise.by == arithmetic {
		calls *= math.Sqrt(c.noise.skew)
	}
	return min(maxStep, max(minStep, c.noise.stepFor(calls)))
}

func (c *controller) rest(round window) {
	for _, earlier := range []*window{&c.here, &c.before} {
		if earlier.calls == 0 { continue }
		rise, doubt := c.noise.rise(c.noise.by, earlier, &round)
		moved := 0.0
		if earlier == &c.before { moved = math.Abs(math.Log(round.unitsInFlight()/earlier.unitsInFlight())) }
		if math.Abs(rise) > max(changeZ*doubt, changeMin)+moved {
			c.here, c.before, c.agreed = window{}, window{}, 0
			c.step = math.Copysign(min(maxStep, math.Abs(rise)), -rise)
			return
		}
	}
	if c.here.calls > 0 && math.Abs(round.fullShare()-c.here.fullShare()) > 0.6 {
		c.here = window{}
	}
	window := max(c.noise.callsFor(max(math.Abs(c.step), c.finest(&round))), restRounds*c.roundSize(&round))
	c.here.merge(round, maxRest*window)
	c.rested += round.calls
	if c.rested >= min(min(maxRest, restStep*c.agreed)*window, restHolds*c.roundSize(&round)) {
		c.try(&round)
	}
}

func (c *controller) try(round *window) {
	limit, inFlight, unit := float64(c.limit), c.here.unitsInFlight(), math.Round(c.here.meanWeight())
	ceiling := float64(c.most)
	if round.fullShare() < saturated {
		ceiling = min(ceiling, inFlight+headroom*math.Sqrt(inFlight*unit))
	}
	canRise := round.fullShare() > pressed && limit < ceiling && round.dropShare() < 1
	canFall := (c.here.fullShare() > saturated || c.here.dropShare() > dropping) && c.limit > c.least
	if !canRise && !canFall {
		return
	}
	if c.step == 0 {
		c.step = math.Copysign(maxStep, failing-c.here.dropShare())
	}
	if c.step > 0 && !canRise || c.step < 0 && !canFall {
		c.step = -c.step / 2
		if c.step < 0 && c.agreed < maxRest/restStep {
			c.agreed++
			c.step = -c.step
			c.rested = 0
			return
		}
	}
	c.from, c.before = c.limit, c.here
	c.step = math.Copysign(max(math.Abs(c.step), c.finest(&c.here)), c.step)
	if c.step > 0 {
		c.move(max(min(ceiling, limit*math.Exp(c.step)), limit+unit), ReasonDemand, inFlight)
	} else {
		limit = min(limit, inFlight)
		c.move(min(limit*math.Exp(c.step), limit-unit), ReasonProbe, inFlight)
	}
}

func (c *controller) judge() {
	low, high, lowLimit, highLimit := &c.before, &c.here, float64(c.from), float64(c.limit)
	if c.step < 0 {
		low, high, lowLimit, highLimit = high, low, highLimit, lowLimit
	}
	span := max(math.Log(high.unitsInFlight()/low.unitsInFlight()), math.Abs(c.step)/2)
	rise, doubt := c.noise.rise(c.noise.by, low, high)
	mid := (keepSlope + undoSlope) / 2 * span
	conclusive := math.Abs(rise-mid) >= sure*doubt
	if !conclusive && c.here.calls < c.noise.callsFor(max(span, math.Abs(c.step))) {
		return
	}
	other, d := c.noise.rise(c.noise.by.other(), low, high)
	if c.noise.by == geometric && rise < mid && other > mid && other-max(rise, 0) > guardZ*d {
		c.noise.by, rise = arithmetic, other
	} else if c.noise.by == arithmetic && other > max(mid, guardZ*d, rise/2) {
		c.noise.by = geometric
	}
	slope := rise / span
	c.from = 0
	share := min(1, max(0, (undoSlope-slope)/(undoSlope-keepSlope)))
	if c.step > 0 && high.fullShare() < saturated && share > 0.5 {
		c.move(max(lowLimit+1, min(highLimit, high.unitsInFlight()+headroom*math.Sqrt(high.unitsInFlight()*high.meanWeight()))), ReasonDemand, c.here.unitsInFlight())
		c.agreed = 0
		return
	}
	if c.step > 0 && slope < streakUp || c.step < 0 && slope > streakDn {
		c.step = min(maxStep, max(-maxStep, c.step*map[bool]float64{true:grow,false:growDn}[c.step>0]))
		c.agreed = 0
		c.try(&c.here)
		return
	}
	c.move(lowLimit*math.Pow(highLimit/lowLimit, share), ReasonLatency, c.here.unitsInFlight())
	if always > 0 || c.step > 0 && conclusive || c.agreed > 0 {
		c.step /= 2
	}
	c.step = -c.step
	c.agreed++
}

func (c *controller) move(to float64, why Reason, inFlight float64) {
	limit := c.most
	if to < float64(c.most) {
		limit = max(c.least, int64(math.Round(to)))
	}
	c.rested = 0
	if limit == c.limit {
		return
	}
	c.settling = c.noise.turnover()*min(float64(limit), 2*inFlight) + max(0, inFlight-float64(limit))
	c.verdict, c.round, c.here = verdict{limit, why}, window{}, window{}
}
