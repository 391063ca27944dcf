package sim

import (
	"slices"
	"time"
)

// A Score sums up the scored phases of a run.
type Score struct {
	Goodput     float64 // answers in time over the most that were possible, in the worst phase
	Median, P99 float64 // the latency of those answers, over that of an idle backend
	Refused     float64 // the share of calls that the limiter refused
}

// Score judges calls that have been run.
func (s Scenario) Score(calls []Call) Score {
	offered, good := make([]float64, len(s.Phases)), make([]float64, len(s.Phases))
	var loaded, idle []time.Duration
	var refused float64
	for _, c := range calls {
		if s.Phases[c.Phase].Warmup || c.Failing {
			continue
		}
		offered[c.Phase]++
		idle = append(idle, c.Work)
		if c.Good {
			good[c.Phase]++
			loaded = append(loaded, c.Latency)
		} else if c.Refused {
			refused++
		}
	}
	slices.Sort(loaded)
	slices.Sort(idle)
	score := Score{Goodput: 1, Refused: refused / float64(len(idle))}
	if len(loaded) > 0 {
		score.Median = float64(loaded[len(loaded)/2]) / float64(idle[len(idle)/2])
		score.P99 = float64(loaded[len(loaded)*99/100]) / float64(idle[len(idle)*99/100])
	}
	for i, p := range s.Phases {
		if offered[i] > 0 {
			possible := min(offered[i], s.peak(p)*(1-s.Failing)*p.For.Seconds())
			score.Goodput = min(score.Goodput, good[i]/possible)
		}
	}
	return score
}
