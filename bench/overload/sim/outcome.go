package sim

import (
	"math"
	"time"
)

// An Outcome is a mixture that has been run.
type Outcome struct {
	Mixture
	Visits []Visit
}

// Answers returns how many calls each class made, and how many were answered.
func (o Outcome) Answers() (calls, answered []int) {
	calls, answered = make([]int, len(o.Classes)), make([]int, len(o.Classes))
	for _, v := range o.Visits {
		calls[v.Class]++
		if v.Answered {
			answered[v.Class]++
		}
	}
	return calls, answered
}

// Kept compares each class with a run that had no limiter, and returns the class that
// kept the least share of its answers, up to 1. One lost answer is overlooked, or a
// rare class would be judged on a single call.
func (o Outcome) Kept(unlimited Outcome) (share float64, class string) {
	_, with := o.Answers()
	_, without := unlimited.Answers()
	share = 1
	for i, c := range o.Classes {
		if kept := float64(with[i]+1) / float64(without[i]); kept < share {
			share, class = kept, c.Name
		}
	}
	return share, class
}

// Goodput is the work that overloaded sites answered after the warm-up, over the most
// that they could have. It is that of the worst site, or 1 if none is overloaded.
func (o Outcome) Goodput() float64 { return o.GoodputIn(Span{o.Warmup, o.Length}) }

// GoodputIn is Goodput for the calls that ended within a span.
func (o Outcome) GoodputIn(span Span) float64 {
	offered, done := map[*Site]float64{}, map[*Site]float64{}
	for _, v := range o.Visits {
		site := o.Classes[v.Class].Site
		if site == nil || !site.Overloaded {
			continue
		}
		if span.has(v.Arrives) {
			offered[site] += v.Work.Seconds()
		}
		if v.Answered && span.has(v.Ends) {
			done[site] += v.Work.Seconds()
		}
	}
	goodput := 1.0
	for site, work := range offered {
		dip := max(0, min(span.To, site.Dip.To)-max(span.From, site.Dip.From))
		capacity := float64(site.Workers)*(span.To-span.From-dip).Seconds() + float64(site.Workers/4)*dip.Seconds()
		goodput = min(goodput, done[site]/min(work, capacity))
	}
	return goodput
}

// Share is the share of a class's calls after the warm-up that were answered.
func (o Outcome) Share(class int) float64 {
	var calls, answered float64
	for _, v := range o.Visits {
		if v.Class == class && v.Arrives >= o.Warmup {
			calls++
			if v.Answered {
				answered++
			}
		}
	}
	return answered / calls
}

// Refusals is how many calls the limiter refused, or kept until they gave up.
func (o Outcome) Refusals() (n int) {
	for _, v := range o.Visits {
		if v.Refused {
			n++
		}
	}
	return n
}

// Recovery is how long after that time a second begins in which goodput is nine tenths
// of what is possible.
func (o Outcome) Recovery(after time.Duration) time.Duration {
	for at := after; at+second <= o.Length; at += second / 4 {
		if o.GoodputIn(Span{at, at + second}) >= 0.9 {
			return at - after
		}
	}
	return math.MaxInt64
}
