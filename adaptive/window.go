package adaptive

import (
	"math"
	"time"
)

// A sample is one call that succeeded or met overload.
type sample struct {
	took    time.Duration
	weight  int64
	active  int64 // units in flight as it ended, its own included
	full    bool  // another like it would have had to wait
	dropped bool  // it met overload
}

type sums struct{ sum, squares float64 }

func (s *sums) add(x float64) { s.sum, s.squares = s.sum+x, s.squares+x*x }

func (s *sums) merge(o sums, keep float64) {
	s.sum, s.squares = keep*s.sum+o.sum, keep*s.squares+o.squares
}

type mean int

const geometric, arithmetic mean = 0, 1

// A window sums up samples.
type window struct {
	calls, full, dropped, weight, active float64
	cost, logCost, took                  sums
}

func (w *window) add(s sample, cost float64) {
	w.calls++
	w.weight += float64(s.weight)
	w.active += float64(s.active)
	if s.full {
		w.full++
	}
	if s.dropped {
		w.dropped++
	}
	w.cost.add(cost)
	w.logCost.add(math.Log(cost))
	w.took.add(float64(max(s.took, 1)))
}

func (w *window) merge(o window, keep float64) {
	w.calls, w.full, w.dropped = keep*w.calls+o.calls, keep*w.full+o.full, keep*w.dropped+o.dropped
	w.weight, w.active = keep*w.weight+o.weight, keep*w.active+o.active
	w.cost.merge(o.cost, keep)
	w.logCost.merge(o.logCost, keep)
	w.took.merge(o.took, keep)
}

func (w *window) inFlight() float64   { return w.active / w.calls }
func (w *window) meanWeight() float64 { return w.weight / w.calls }
func (w *window) fullShare() float64  { return w.full / w.calls }
func (w *window) dropShare() float64  { return w.dropped / w.calls }
func (w *window) skew() float64       { return w.took.squares * w.calls / (w.took.sum * w.took.sum) }

func (w *window) level(m mean) float64 {
	if m == geometric {
		return w.logCost.sum / w.calls
	}
	return math.Log(w.cost.sum / w.calls)
}

func (w *window) variance(m mean) float64 {
	if m == geometric {
		return w.logCost.squares/w.calls - w.level(m)*w.level(m)
	}
	return w.cost.squares*w.calls/(w.cost.sum*w.cost.sum) - 1
}
