package knee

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
	wideStays  = 2.0  // probes that may fail before steps narrow, with no knee in sight
	probeHolds = 25.0 // the longest probe, in mean durations; noise gets wider steps instead

	// Above this part of the cliff, steps up are wary ("5% take 200 times as long").
	nearCliff = 0.5
	waryStep  = 0.25

	// Below this part of the recalled load, rests are short and steps up are bold ("a dip").
	wellBelow   = 0.7
	hopefulRest = 10.0 // rounds
	boldStep    = 0.4
)

// The levels of an anchored finder. At ease it seldom probes downwards, which costs goodput
// ("workers dip to a quarter"). Under strain it does so at once ("5% take 200 times as long"),
// and a gentler slope than this shows that the anchor is wrong.
const (
	easyLevel     = 0.03
	strainedLevel = 0.3
	anchorSlope   = 0.8
)

// Evidence.
const (
	sureErrors  = 2.0 // standard errors by which a probe may end early
	clearErrors = 2.5 // and by which a rise is beyond doubt
)

// When to probe.
const (
	pressed   = 0.03 // share of calls that end on a full gate: a higher limit may help
	saturated = 0.4  // the same share: the limit sets the load
	dropping  = 0.1  // share of calls that meet overload, by which two limits differ clearly
)

// probe moves the limit by a step, if the last round gives a reason to.
func (f *Finder) probe(last *window) {
	canRise := last.fullShare() > pressed && f.Limit < f.most
	canFall := f.here.fullShare() > saturated && f.Limit > f.least
	switch {
	case !canRise && !canFall:
		return
	case !canFall:
		f.step = math.Abs(f.step)
	case f.isStrained():
		f.step, f.testsAnchor = -f.here.level(geometric), true
	case canRise && f.step < 0 && f.spared < 2 && (f.isDiminished() || f.Anchored && f.here.level(geometric) < easyLevel):
		f.step, f.spared = -f.step, f.spared+1
	case !canRise && f.step > 0:
		f.turn()
		return
	}

	f.phase, f.from, f.before = probing, f.Limit, f.here
	f.step = math.Copysign(f.stepSize(&f.here), f.step)
	if f.isDiminished() && f.step < 0 {
		f.step = min(f.step, -boldStep/2)
	} else if f.isDiminished() {
		f.step = min(max(f.step, boldStep), math.Log(1.2*f.Recalled/f.Limit))
	} else if f.Limit > f.Cliff {
		f.Cliff = 0
	} else if room := math.Log(nearCliff * f.Cliff / f.Limit); f.step > room {
		f.step = min(f.step, max(room, waryStep))
	}
	if f.Anchored && f.step > waryStep && f.here.level(geometric) > strainedLevel/2 && !f.isDiminished() {
		f.step = waryStep
	}
	inFlight, oneCall := f.here.unitsInFlight(), math.Round(f.here.meanWeight())
	if f.step > 0 {
		f.move(max(f.Limit*math.Exp(f.step), f.Limit+oneCall), Rose, inFlight)
	} else {
		f.spared = 0
		used := min(f.Limit, inFlight)
		f.move(min(used*math.Exp(f.step), used-oneCall), Probed, inFlight)
	}
}

func (f *Finder) stepSize(w *window) float64 {
	calls := probeHolds * max(minRound, w.callsInFlight())
	if f.noise.by == arithmetic {
		calls *= math.Sqrt(f.noise.skew)
	}
	return clamp(max(math.Abs(f.step), f.noise.stepFor(calls, w)), minStep, maxStep)
}

// judge ends the probe, once it has an answer.
func (f *Finder) judge() {
	up := f.step > 0
	low, high, lowLimit, highLimit := &f.before, &f.here, f.from, f.Limit
	if !up {
		low, high, lowLimit, highLimit = high, low, highLimit, lowLimit
	}
	run := max(span(low, high), math.Abs(f.step)/2) // demand may not have filled the higher limit
	if !f.hasAnswer(low, high, run) {
		return
	}
	f.chooseMean(low, high, run)
	rise, doubt := f.noise.rise(f.noise.by, low, high)
	if !f.kneeSeen && !high.mostlyDrops() {
		rise -= doubt // a limit needs evidence, unless the higher one is no good anyway
	}
	slope := rise / run

	f.phase, f.Anchored, f.testsAnchor = resting, f.Anchored && !(f.testsAnchor && slope <= anchorSlope), false
	why := Slowed
	if high.dropShare() > low.dropShare()+dropping {
		why = Dropped
	}
	share := clamp((undoSlope-slope)/(undoSlope-keepSlope), 0, 1)
	if !up && share < 1 {
		f.Move = why
	}

	switch inFlight := f.here.unitsInFlight(); {
	case up && share > 0.5 && high.fullShare() < saturated:
		f.move(clamp(inFlight+2.5*math.Sqrt(inFlight*high.meanWeight()), lowLimit+1, highLimit), Rose, inFlight)
		f.step, f.stays = min(f.step, waryStep), 0
	case up && slope < keepSlope, !up && slope > downSlope:
		f.step, f.stays = clamp(2*f.step, -maxStep, maxStep), 0
		if up && f.isDiminished() {
			f.Cliff = 0
		}
		f.probe(&f.here)
	default:
		if !up {
			why = Rose
		}
		f.move(lowLimit*math.Pow(highLimit/lowLimit, share), why, inFlight)
		f.turn()
	}
}

// turn reverses the direction. Steps stay wide until a probe has clearly met the knee
// or several have failed, or one misled by noise would leave the limit crawling.
func (f *Finder) turn() {
	if f.kneeSeen || f.stays >= wideStays {
		f.step /= 2
	}
	f.step, f.stays, f.rested = -f.step, f.stays+1, 0
}

// kneeOver is the rise in level that parts a good step of that length from a bad one.
func kneeOver(run float64) float64 { return (keepSlope + undoSlope) / 2 * run }

// hasAnswer reports whether the slope is clearly on one side, or the probe has had its calls.
func (f *Finder) hasAnswer(low, high *window, run float64) bool {
	rise, doubt := f.noise.rise(f.noise.by, low, high)
	return math.Abs(rise-kneeOver(run)) >= sureErrors*doubt || f.here.calls >= f.noise.callsFor(max(run, math.Abs(f.step)), &f.here)
}

// chooseMean picks the mean by which to judge this probe and the next.
//
// The geometric mean is the steadier, but is blind to a few long calls that slow
// down among many short ones that do not, such as hits in a cache. If the arithmetic
// mean sees a knee that it misses, that one takes over until both see the knee.
func (f *Finder) chooseMean(low, high *window, run float64) {
	knee := kneeOver(run)
	rise, doubt := f.noise.rise(f.noise.by, low, high)
	f.Confirmed = f.Confirmed || rise > max(knee, clearErrors*doubt)
	f.kneeSeen = f.kneeSeen || rise > max(knee, clearErrors*doubt)
	other, doubt := f.noise.rise(f.noise.by.other(), low, high)
	switch {
	case f.noise.by == geometric && rise < knee && other > max(knee, max(rise, 0)+clearErrors*doubt):
		f.noise.by = arithmetic
	case f.noise.by == arithmetic && other > max(knee, rise/2, clearErrors*doubt):
		f.noise.by = geometric
	}
}

// span is how far apart the loads of two windows are, in the units of a step.
func span(a, b *window) float64 { return math.Log(b.unitsInFlight() / a.unitsInFlight()) }
