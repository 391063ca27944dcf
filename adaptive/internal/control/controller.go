// Package control decides the limits of package adaptive. It is pure: it has no
// goroutine, lock or clock, and is told the time with each event.
// docs/adaptive.md explains how it works.
//
// Each [Route] is in one [Group], which has one limit and is in one [State]. A route's calls
// are judged against its norm. The scenarios that comments name are in bench/overload/sim.
package control

import (
	"slices"
	"time"
)

// Bounds are what the user has said of the limits, in units.
type Bounds struct {
	Least, Most, First int64
	FirstInCalls       bool // First was not given, and is multiplied by the weight of a call
	Shared             bool // other replicas load the same backends
}

// A Controller holds every route and group of one limiter.
type Controller struct {
	Groups []*Group // those that have a route, oldest first
	Routes []*Route

	// Epoch is what the wall clock showed at time 0. Only limits on a shared backend read it.
	Epoch time.Duration

	bounds               Bounds
	now                  time.Duration
	reviewed, nextReview time.Duration
	calls                map[int64]*call // in flight, by their ID
	mostCalls            int             // that the map has held, and so has memory for
	spare                []*call
	limited              int // groups that were not open at the last review
	stretch              stretch
	rehearsing           bool
}

// New returns a controller with no routes. Times must be well above 0, which stands for long ago.
func New(b Bounds, now time.Duration) *Controller {
	return &Controller{bounds: b, now: now, reviewed: now, nextReview: now, calls: map[int64]*call{}}
}

// AddRoute returns a new route, which is in an open group of its own.
func (c *Controller) AddRoute() *Route {
	r := &Route{norm: newNorm(), weight: 1, lastUsed: c.now, demand: demand{surged: c.now}}
	first := c.firstBrake()
	c.Routes = append(c.Routes, r)
	c.open(r, first, Initial)
	r.Group.brake.first = first
	return r
}

// RemoveRoute forgets a route. Later events that name it do no harm.
func (c *Controller) RemoveRoute(r *Route) {
	c.Routes = slices.DeleteFunc(c.Routes, func(other *Route) bool { return other == r })
	r.calls, r.removed = nil, true
	c.leave(r)
}

// NextReview is the time from which [Controller.Review] has work to do.
func (c *Controller) NextReview() time.Duration { return c.nextReview }

// Review acts on the passing of time. Only it and [Controller.Rehearse] change a group's state.
func (c *Controller) Review(now time.Duration) {
	if c.now = max(c.now, now); c.now < c.nextReview {
		return
	}
	c.nextReview = c.now + longestPause
	for _, r := range c.Routes {
		c.reviewCalls(r)
		c.reviewDemand(r)
	}
	if !c.rehearsing {
		c.answerTrouble()
	}

	// Groups come and go in this loop. One that is skipped has its turn at the next review.
	c.limited = 0
	for i := 0; i < len(c.Groups); i++ { //nolint:intrange // the length changes
		g := c.Groups[i]
		if g.state != Open {
			c.limited++
		}
		switch g.state {
		case Open:
			c.reviewOpen(g)
		case Testing:
			c.reviewTest(g)
		case Tuning:
			c.reviewTuning(g)
		}
	}
	c.reviewStretch()
	for _, r := range c.Routes {
		r.settleDecision()
	}
	c.reviewed = c.now
}

func scale(d time.Duration, factor float64) time.Duration {
	const century = 100 * 365 * 24 * time.Hour // leaves room for sums
	return time.Duration(min(float64(d)*factor, float64(century)))
}

func clamp[T float64 | time.Duration](x, least, most T) T { return min(max(x, least), most) }
