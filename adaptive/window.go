package adaptive

import (
	"math"
	"time"
)

// A sample is one call that succeeded or met overload.
type sample struct {
	took    time.Duration
	weight  int64 // at least 1
	active  int64 // units in flight as it ended, its own included
	full    bool  // another like it would have had to wait
	dropped bool  // it met overload
	late    bool  // in the form of its deadline
}

// nanoseconds is never below a microsecond, under which a clock says little.
func (s sample) nanoseconds() float64 { return float64(max(s.took, time.Microsecond)) }

// rounds is the call's share of those in flight. These add up to 1 in the time that
// a call takes, whatever the load and the weights.
func (s sample) rounds() float64 { return float64(s.weight) / float64(s.active) }

// A mean is a way to average the costs of calls.
type mean int

const geometric, arithmetic mean = 0, 1

func (m mean) other() mean { return 1 - m }

// A window sums up samples. Its averages need at least one.
type window struct {
	calls, full, dropped, weight, rounds float64
	active, cost, logCost, took          sums
}

type sums struct{ plain, squares float64 }

func (s *sums) add(x float64) { s.plain, s.squares = s.plain+x, s.squares+x*x }

func (s *sums) merge(keep float64, o sums) {
	s.plain, s.squares = keep*s.plain+o.plain, keep*s.squares+o.squares
}

func (w *window) add(s sample, cost float64) {
	w.calls++
	w.rounds += s.rounds()
	w.weight += float64(s.weight)
	w.active.add(float64(s.active))
	if s.full {
		w.full++
	}
	if s.dropped {
		w.dropped++
	}
	w.cost.add(cost)
	w.logCost.add(math.Log(cost))
	w.took.add(s.nanoseconds())
}

// merge adds o, after fading w so that it counts for at most that many calls.
func (w *window) merge(o window, memory float64) {
	keep := memory / max(memory, w.calls)
	w.calls, w.full, w.dropped = keep*w.calls+o.calls, keep*w.full+o.full, keep*w.dropped+o.dropped
	w.weight, w.rounds = keep*w.weight+o.weight, keep*w.rounds+o.rounds
	w.active.merge(keep, o.active)
	w.cost.merge(keep, o.cost)
	w.logCost.merge(keep, o.logCost)
	w.took.merge(keep, o.took)
}

func (w *window) unitsInFlight() float64 { return w.active.plain / w.calls }
func (w *window) callsInFlight() float64 { return w.calls / w.rounds }
func (w *window) meanWeight() float64    { return w.weight / w.calls }
func (w *window) fullShare() float64     { return w.full / w.calls }
func (w *window) dropShare() float64     { return w.dropped / w.calls }

// swing is the standard deviation of the units in flight. It is at least that of
// calls that come at random, and more if they come and go in batches.
func (w *window) swing() float64 {
	return math.Sqrt(max(w.unitsInFlight()*w.meanWeight(), w.active.squares/w.calls-square(w.unitsInFlight())))
}

// dropsPerSuccess counts half a success more, so that it is finite with none.
func (w *window) dropsPerSuccess() float64 { return w.dropped / (w.calls - w.dropped + 0.5) }

// level is the logarithm of what a success costs, with the drops that come with it.
func (w *window) level(m mean) float64 {
	perCall := w.logCost.plain / w.calls
	if m == arithmetic {
		perCall = math.Log(w.cost.plain / w.calls)
	}
	return perCall + math.Log1p(w.dropsPerSuccess())
}

// variance is that of level, times the number of calls. Drops add dropsPerSuccess to it.
func (w *window) variance(m mean) float64 {
	if m == geometric {
		return w.logCost.squares/w.calls - square(w.logCost.plain/w.calls)
	}
	return w.cost.squares*w.calls/square(w.cost.plain) - 1
}

// skew is how many times longer than average the call is that a unit is busy with.
func (w *window) skew() float64 { return w.took.squares * w.calls / square(w.took.plain) }

func square(x float64) float64 { return x * x }
