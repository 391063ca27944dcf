package adaptive

import "math"

const (
	shortestRun = 8.0
	usualRuns   = 12.0 // chance makes a run this many times the usual once in e^12
	memory      = 32.0 // successes
	overdueBy   = 2.0  // times the duration of a success
)

// A collapseWatch tells a backend that has stopped answering from one whose
// clients are always late with some share of their calls.
type collapseWatch struct {
	run        float64 // drops since the last success or collapse
	usualRun   float64 // between two successes
	logTypical float64 // of the nanoseconds that a success takes
	logBest    float64 // the least that logTypical has been
	successes  float64 // up to memory
	stale      float64 // rounds left of the calls in flight at the last collapse, which say nothing new
}

// sees reports whether s completes a run of drops too long for chance.
func (w *collapseWatch) sees(s sample) bool {
	switch {
	case w.stale > 0:
		w.stale -= s.rounds()
	case !s.dropped:
		w.successes = min(w.successes+1, memory)
		w.usualRun += (w.run - w.usualRun) / w.successes
		w.logTypical += (math.Log(s.nanoseconds()) - w.logTypical) / w.successes
		if w.successes == 1 || w.logTypical < w.logBest {
			w.logBest = w.logTypical
		}
		w.run = 0
	case w.run+1 < w.longestByChance():
		w.run++
	default:
		w.run, w.stale = 0, 1+math.Log(cutBy)
		return true
	}
	return false
}

// longestByChance allows more while there are few successes to judge by.
func (w *collapseWatch) longestByChance() float64 {
	return shortestRun + usualRuns*w.usualRun + (memory-w.successes)/2
}

// overdue reports whether s had run for much longer than successes did at their best.
// The latest are no guide: before a collapse they take nearly all the clients' patience.
func (w *collapseWatch) overdue(s sample) bool {
	return w.successes > 0 && s.nanoseconds() > overdueBy*math.Exp(w.logBest)
}

// typical is how many nanoseconds a success takes of late, or 1 before the first.
func (w *collapseWatch) typical() float64 { return math.Exp(w.logTypical) }
