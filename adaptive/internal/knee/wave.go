package knee

import (
	"math"
	"time"
)

// A replica that probes a shared backend by itself moves only its own part of the load, sees
// hardly any slope, and keeps rising. So replicas probe in step: each limit is low in the even
// beats of the wall clock and high in the odd ones, and each replica then sees the slope of all.
const (
	swing = 0.12 // of the limit to each side of its centre, as a logarithm

	// A beat is a second, or four times that until it is as long as this many calls. Few
	// lengths are possible, so that replicas whose calls differ a little choose the same.
	beatCalls = 3

	// A limit rises while the slope is below wantedSlope, which is steeper for a low limit.
	// All replicas see one slope, so that draws their limits together.
	leastSlope, fairSlope = 0.2, 1.4

	// The centre moves by a gain times the error in the slope. The gain grows with the root of
	// the calls measured, so that noise moves a small replica no more than a large one.
	gainOfOneCall, mostGain = 0.015, 0.25
	mostError               = 3.0

	// The first limits of many replicas can add up to far too much, and the slope is slow to
	// say so. For this many cycles an anchored finder also falls by a part of its strain.
	youngCycles = 8
	strainGain  = 0.4

	shownSlope = 0.4 // over the last few cycles, it confirms the knee
)

// A wave is the state of a finder that probes in step. A cycle is a low beat and a high one.
type wave struct {
	centre    float64 // units
	beat      time.Duration
	cycle     time.Duration // when the present one began, by the wall clock
	low, high window
	cycles    int
	slope     float64 // of the last few
}

// InStep makes the finder probe in step with those of other replicas. It then needs [Finder.Tick].
func (f *Finder) InStep() { f.wave = &wave{centre: f.Limit, beat: time.Second} }

func (w *wave) isHigh(wall time.Duration) bool { return wall/w.beat%2 == 1 }

func (w *wave) observe(s Sample) {
	if w.isHigh(s.Ended - s.Took/2) {
		w.high.add(s)
	} else {
		w.low.add(s)
	}
}

// Tick sets the limit for that time on the wall clock, if the finder is in step. It takes the
// duration and the weight of a typical call.
func (f *Finder) Tick(wall, typical time.Duration, weight float64) {
	w := f.wave
	if w == nil {
		return
	}
	beat := time.Second
	for beat/beatCalls < typical && beat < time.Hour {
		beat *= 4
	}
	if cycle := wall.Truncate(2 * beat); beat != w.beat {
		w.beat, w.cycle, w.low, w.high = beat, cycle, window{}, window{}
	} else if cycle != w.cycle {
		w.cycle = cycle
		f.endCycle(weight)
	}

	calls := w.centre / weight * math.Exp(-swing)
	if f.Move = Probed; w.isHigh(wall) {
		calls, f.Move = w.centre/weight*math.Exp(swing), Rose
	}
	// A limit of two calls cannot swing by an eighth, except on average. So it is rounded up for
	// a part of the time, in an order that steps of the golden ratio keep even.
	_, chance := math.Modf(float64(wall/(beat/4)%1024)*math.Phi + w.centre)
	f.Limit = clamp(math.Round(max(math.Floor(calls+chance), 1)*weight), f.least, f.most)
}

func (f *Finder) endCycle(weight float64) {
	w := f.wave
	if w.low.calls < 2 || w.high.calls < 2 {
		return // the next cycle adds to these
	}
	low, high := w.low.level(geometric), w.high.level(geometric)
	slope, wantedSlope := (high-low)/(2*swing), leastSlope+fairSlope/math.Sqrt(w.centre/weight)
	step := min(gainOfOneCall*math.Sqrt(w.low.calls+w.high.calls), mostGain) * clamp(wantedSlope-slope, -mostError, mostError)
	if w.cycles++; f.Anchored && w.cycles < youngCycles {
		step -= strainGain * clamp((low+high)/2-strainedLevel, 0, 1)
	}
	if step < 0 || w.low.fullShare() > saturated {
		w.centre = clamp(w.centre*math.Exp(step), max(f.least, weight)*math.Exp(-2*swing), f.most*math.Exp(swing))
	}
	w.slope += (slope - w.slope) / 4
	f.Confirmed = f.Confirmed || w.slope > shownSlope
	w.low, w.high = window{}, window{}
}
