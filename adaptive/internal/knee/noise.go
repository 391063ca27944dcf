package knee

import "math"

const (
	minVariance = 0.03
	maxSkew     = 16.0 // or one stream among short calls would stall every round
	spreadGain  = 0.1
	driftGain   = 0.05
	maxSurprise = 6.0  // in variances; more is a change in the backend, and not noise
	precision   = 16.0 // so that a slope's standard error is about a third
)

// noise knows how far a level is to be trusted, and so how long to measure.
type noise struct {
	by     mean       // the one in use
	spread [2]float64 // of each mean, the variance of a call within a round
	drift  [2]float64 // the same, as the differences between rounds imply it
	skew   float64
	rounds float64
}

// learn takes a round, and the earlier ones at the same limit, if any.
func (n *noise) learn(round, earlier *window) {
	n.rounds++
	gain := max(1/n.rounds, spreadGain)
	n.skew += spreadGain * (min(round.skew(), maxSkew) - n.skew)
	for m := range mean(2) {
		n.spread[m] += gain * (round.variance(m) - n.spread[m])
		if earlier.calls > 0 && max(round.dropShare(), earlier.dropShare()) < dropping {
			surprise := square(round.level(m)-earlier.level(m)) / (1/round.calls + 1/earlier.calls)
			n.drift[m] += driftGain * (min(surprise, maxSurprise*n.variance(m)) - n.drift[m])
		}
	}
}

func (n *noise) variance(m mean) float64 { return max(n.spread[m], n.drift[m], minVariance) }

// rise returns how much higher the level of b is than that of a, and its standard error.
func (n *noise) rise(m mean, a, b *window) (rise, doubt float64) {
	variance := max(n.variance(m), a.variance(m), b.variance(m))
	return b.level(m) - a.level(m), math.Sqrt((variance+a.dropsPerSuccess())/a.calls + (variance+b.dropsPerSuccess())/b.calls)
}

// callsFor returns how many calls like those of w it takes to measure the slope over a
// step. Drops count only while they last, or an outage would slow the recovery from it.
func (n *noise) callsFor(step float64, w *window) float64 {
	return precision * (n.variance(n.by) + w.dropsPerSuccess()) / square(step)
}

// stepFor is the inverse of callsFor.
func (n *noise) stepFor(calls float64, w *window) float64 { return math.Sqrt(n.callsFor(1, w) / calls) }

// turnover is how many calls must end, for each in flight, before those in flight
// have been replaced. Long calls count for less in the geometric mean.
func (n *noise) turnover() float64 {
	if n.by == geometric {
		return math.Sqrt(n.skew)
	}
	return n.skew
}
