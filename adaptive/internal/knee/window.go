package knee

import (
	"math"
	"time"
)

// A Sample is one call that succeeded or met overload.
type Sample struct {
	Ended   time.Duration // by the wall clock; only a finder that is in step reads it
	Took    time.Duration // at least a microsecond
	Cost    float64       // its duration over what is usual for its route; above 0
	Weight  float64       // at least 1
	Active  float64       // units in flight as it ended, its own included
	Full    bool          // another like it would have had to wait
	Dropped bool          // it met overload
}

// rounds is the call's share of those in flight. These add up to 1 in the time that
// a call takes, whatever the load and the weights.
func (s Sample) rounds() float64 { return s.Weight / s.Active }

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

func (w *window) add(s Sample) {
	w.calls++
	w.rounds += s.rounds()
	w.weight += s.Weight
	w.active.add(s.Active)
	if s.Full {
		w.full++
	}
	if s.Dropped {
		w.dropped++
	}
	w.cost.add(s.Cost)
	w.logCost.add(math.Log(s.Cost))
	w.took.add(float64(s.Took))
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
func (w *window) mostlyDrops() bool      { return w.dropShare() > 2.0/3 }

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

// skew is 1 if all calls take equally long, and grows as a few long calls take most of the time.
func (w *window) skew() float64 { return w.took.squares * w.calls / square(w.took.plain) }

func square(x float64) float64 { return x * x }
