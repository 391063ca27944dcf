// Package knee finds the knee of a backend: the load up to which calls cost the same,
// and beyond which they only slow each other down.
package knee

import "math"

const (
	minRound = 10.0 // calls

	// A round shows a change in the backend if its level is off by both of these.
	changeErrors = 4.0 // standard errors
	changeLevel  = 0.2

	// A rest is counted in measurements, each as long as the next probe's can be.
	restPerStay = 0.5
	maxRest     = 3.0
	minMeasure  = 3.0  // rounds
	restRounds  = 30.0 // the longest rest, however noisy the backend
)

// A Move is why the limit last changed.
type Move uint8

// The moves.
const (
	Stayed  Move = iota // it has not changed
	Rose                // callers were waiting
	Probed              // down, to see whether less does as well
	Slowed              // down, because a higher limit only made calls slower
	Dropped             // down, because a higher limit made calls fail
)

type phase uint8

const (
	resting phase = iota // measuring the present limit
	probing              // comparing the present limit with the one before
)

// A Finder rests at a limit, probes another, and compares what calls cost at the two.
// It is a pure function of its samples, and counts time in rounds, in each of which
// the calls in flight are replaced once.
type Finder struct {
	Limit float64 // a whole number of units
	Move  Move
	// Recalled is a load that the backend once bore with ease, or 0. Well below it, the
	// finder often tries a large step up, in case the backend has recovered.
	Recalled float64
	// Cliff is a load that was far too much, or 0. Steps up to it are small.
	Cliff float64
	// Anchored says that a cost of 1 is that of a call on a backend at ease.
	Anchored bool

	// Confirmed says that the last probes have met the knee, beyond doubt.
	Confirmed bool

	least, most float64
	phase       phase

	settling float64 // rounds to skip, until calls show the present conditions
	round    window  // the one under way
	here     window  // earlier rounds at this limit
	before   window  // the rounds before the last probe, until the backend changes

	from        float64 // the limit that the last probe left
	step        float64 // of that probe or the next, as the logarithm of a ratio of limits
	stays       float64 // probes in a row that have not led further
	rested      float64 // calls
	spared      int     // probes downwards that were skipped in a row
	testsAnchor bool    // the probe under way was caused by strain
	kneeSeen    bool    // by some probe, beyond doubt

	noise noise
	wave  *wave // nil unless it probes in step
}

// New returns a finder that starts from that limit, and probes in that direction first.
func New(least, most, limit, skew float64, upwards bool) Finder {
	f := Finder{least: least, most: most, Limit: limit, step: maxStep, noise: noise{skew: min(skew, maxSkew)}}
	if !upwards {
		f.step = -maxStep
	}
	return f
}

// Rising reports whether it is probing a higher limit, which may slow calls down.
func (f *Finder) Rising() bool { return f.phase == probing && f.step > 0 }

// Climbing reports whether it is probing upwards, and has not yet had to turn back.
func (f *Finder) Climbing() bool { return f.Rising() && f.stays == 0 }

// Settled is the limit that it would keep if it stopped probing.
func (f *Finder) Settled() float64 {
	if f.wave != nil {
		return f.wave.centre
	}
	if f.phase == probing {
		return f.from
	}
	return f.Limit
}

// Shift adds units to the limit, or takes them away, because the traffic that it
// covers has changed. What was measured before no longer compares.
func (f *Finder) Shift(units float64) {
	if math.Abs(units) >= minStep*f.Limit/2 {
		if math.Abs(units) >= f.Limit/4 {
			f.step, f.stays, f.kneeSeen, f.Confirmed = maxStep, 0, false, false
		}
		f.restart(f.Limit + units)
	}
}

// SetBounds brings the limit within the new bounds.
func (f *Finder) SetBounds(least, most float64) {
	if f.least, f.most = least, most; f.Limit < least || f.Limit > most {
		f.restart(f.Limit)
	}
}

// Resume goes on from that limit, after a time in which the finder did not set it.
func (f *Finder) Resume(limit, inFlight float64) {
	f.restart(limit)
	f.settling += math.Log(clamp(inFlight/limit, 1, 4))
}

func (f *Finder) restart(limit float64) {
	f.move(limit, f.Move, f.Limit)
	f.round, f.settling = window{}, f.noise.turnover()
	f.here, f.before, f.phase = window{}, window{}, resting
	if w := f.wave; w != nil {
		w.centre, w.low, w.high = clamp(limit, f.least, f.most), window{}, window{}
	}
}

// Observe takes a call that has ended.
func (f *Finder) Observe(s Sample) {
	if s.Weight > f.Limit {
		s.Weight, s.Active = f.Limit, f.Limit // it ran alone, and says nothing of a higher load
	}
	if f.wave != nil {
		f.wave.observe(s)
	} else if f.settling > 0 {
		f.settling -= s.rounds()
	} else if f.round.add(s); f.round.calls >= f.roundSize(&f.round) {
		f.endRound()
	}
}

func (f *Finder) endRound() {
	round := f.round
	f.round = window{}
	f.noise.learn(&round, &f.here)
	if f.phase == probing {
		f.here.merge(round, math.MaxFloat64)
		f.judge()
	} else if rise := f.change(&round); rise != 0 {
		f.Confirmed = false
		f.here, f.before, f.step, f.stays = window{}, window{}, clamp(-rise, -maxStep, maxStep), 0
	} else {
		f.rest(round)
	}
}

// change returns how far the level has risen, if the backend is not what it was.
func (f *Finder) change(round *window) float64 {
	for _, earlier := range []*window{&f.here, &f.before} {
		if earlier.calls == 0 {
			continue
		}
		rise, doubt := f.noise.rise(f.noise.by, earlier, round)
		bound := max(changeErrors*doubt, changeLevel)
		if earlier == &f.before {
			bound += math.Abs(span(earlier, round)) // which the probe's own move may explain
		}
		if math.Abs(rise) > bound {
			return rise
		}
	}
	return 0
}

// rest measures the present limit, for longer the more probes have confirmed it.
func (f *Finder) rest(round window) {
	size := f.roundSize(&round)
	measure := max(f.noise.callsFor(f.stepSize(&round), &round), minMeasure*size)
	f.here.merge(round, maxRest*measure)
	f.rested += round.calls
	rest := min(restPerStay*f.stays*measure, maxRest*measure, restRounds*size)
	if f.isDiminished() {
		rest = min(rest, hopefulRest*size)
	}
	if f.rested >= rest || f.rested >= minMeasure*size && f.isStrained() {
		f.probe(&round)
	}
}

func (f *Finder) isStrained() bool { return f.Anchored && f.here.level(geometric) > strainedLevel }

func (f *Finder) isDiminished() bool { return f.Limit < wellBelow*f.Recalled }

func (f *Finder) roundSize(w *window) float64 {
	return max(minRound, f.noise.turnover()*w.callsInFlight())
}

// move sets the limit as near to the wanted one as the bounds allow.
func (f *Finder) move(wanted float64, why Move, inFlight float64) {
	f.rested = 0
	if limit := clamp(math.Round(wanted), f.least, f.most); limit != f.Limit {
		untilItFits := math.Log(clamp(inFlight/limit, 1, 4))
		f.settling = untilItFits + f.noise.turnover()
		f.Limit, f.Move, f.round, f.here = limit, why, window{}, window{}
	}
}

func clamp(x, least, most float64) float64 { return min(max(x, least), most) }
