package sim

import (
	"fmt"
	"slices"
	"time"
)

// A Fleet is replicas that each have a limiter, and together offer one backend twice what it
// can do, after a time at half load.
type Fleet struct {
	Replicas, Workers int
	Service           time.Duration
	For               time.Duration // of overload, whose first quarter is not scored
	Skewed            bool          // the nth replica has 1/n of the first one's demand
	OneLate           bool          // the last replica starts when the scoring does
}

// Mixture has a class for each replica.
func (f Fleet) Mixture() Mixture {
	m := Mixture{Name: fmt.Sprintf("%d replicas, %d workers of %v", f.Replicas, f.Workers, f.Service)}
	m.Warmup, m.Length = onset+f.For/4, onset+f.For
	demands, total := make([]float64, f.Replicas), 0.0
	for i := range demands {
		if demands[i] = 1; f.Skewed {
			demands[i] /= float64(i + 1)
		}
		total += demands[i]
	}
	site := overloaded(f.Workers)
	for i, demand := range demands {
		c := surging(fmt.Sprint("replica ", i), demand/total/2, 2*demand/total, f.Service, site)
		c.Replica, c.Route, c.Deadline = i, "", 10*f.Service
		m.Classes = append(m.Classes, c)
	}
	if f.Skewed {
		m.Name += ", skewed"
	}
	if last := &m.Classes[f.Replicas-1]; f.OneLate {
		m.Name, last.Rate, last.Surge.From = m.Name+", one late", 0, m.Warmup
	}
	return m
}

// Fairness is the answers of the class that does worst after the warm-up, over its fair share
// of all answers. Shares are equal, and what one class does not ask for goes to the others.
func (o Outcome) Fairness() float64 {
	calls, answered := make([]float64, len(o.Classes)), make([]float64, len(o.Classes))
	var left float64
	for _, v := range o.Visits {
		if v.Arrives >= o.Warmup {
			if calls[v.Class]++; v.Answered {
				answered[v.Class]++
				left++
			}
		}
	}
	var equalShare float64
	for i, asked := range slices.Sorted(slices.Values(calls)) {
		equalShare = max(equalShare, left/float64(len(calls)-i))
		left -= min(asked, equalShare)
	}
	worst := 1.0
	for i := range calls {
		worst = min(worst, answered[i]/min(calls[i], equalShare))
	}
	return worst
}
