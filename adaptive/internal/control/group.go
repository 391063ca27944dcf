package control

import (
	"math"
	"slices"
	"time"
)

// A State is what a group is doing with its limit.
type State uint8

// The states.
const (
	// Open is one route with no sign of overload. Its limit is only a brake, which
	// gives way whenever callers wait (open.go).
	Open State = iota
	// Testing has cut the limit, to see whether load is why calls fare badly (test.go).
	Testing
	// Tuning has seen that it is, and keeps the limit at the backend's knee (tuning.go).
	Tuning
	// Stretching has doubled that limit, to see which routes it is right for (stretch.go).
	Stretching
)

// A Reason is why a limit last moved.
type Reason uint8

// The reasons, which package adaptive explains.
const (
	Initial Reason = iota
	Demand
	Probe
	Latency
	Overload
	NoResults
)

// manyCalls are enough to give up on a limit by.
const manyCalls = 100

// A Group is routes that share one limit, and one gate.
type Group struct {
	reason Reason
	routes []*Route // none once it has been dissolved
	state  State
	since  time.Duration // when it entered the state, or cut the limit again
	limit  float64
	capped bool // it is open, and the user lets the limit go no higher

	counted    load // its routes' calls that count, whichever gate let them in
	held       load // the calls that its gate let in, whether or not they count
	passes     int  // callers that may be let in above the limit, as scouts
	progressed time.Duration
	resultless int // calls in a row that have ended as Unrelated, in this state
	queue      queue

	brake  brake
	test   test
	tuning tuning

	stretched  time.Duration // when its last stretch ended
	stretchGap float64       // allowances until the next
}

// State returns the group's state.
func (g *Group) State() State { return g.state }

// Reason returns why the limit last moved, or that the group has nothing to go by.
func (g *Group) Reason() Reason {
	if g.isBlind() {
		return NoResults
	}
	return g.reason
}

// isBlind reports whether its calls have long said nothing of load.
func (g *Group) isBlind() bool { return g.resultless >= manyCalls }

// Dissolved reports whether all its routes have gone to other groups.
func (g *Group) Dissolved() bool { return len(g.routes) == 0 }

// Binds reports whether the limit is there to stay, and is not a brake that will give way.
func (g *Group) Binds() bool { return g.state != Open || g.capped }

// Limit is how many units of calls that count may be in flight.
func (g *Group) Limit() int64 { return whole(g.limit) }

// Capacity is what its gate must allow for the limit to hold. That is more than the
// limit by the calls that hold its units and do not count, and less by those that count
// and were let in by another group's gate. Those two are subtracted first, or a vast weight
// would round the limit away.
func (g *Group) Capacity() int64 {
	capacity := g.held.units - g.counted.units + g.limit
	if waiting := g.queue.waiting; g.passes > 0 && waiting.calls > 0 {
		capacity = max(capacity, g.held.units+float64(g.passes)*waiting.units/float64(waiting.calls))
	}
	return whole(capacity)
}

func whole(units float64) int64 {
	if units >= math.MaxInt64 {
		return math.MaxInt64
	}
	return int64(max(0, math.Round(units)))
}

// allowance is the age by which a call of that route is on time or late.
func (g *Group) allowance(r *Route) time.Duration {
	switch g.state {
	case Testing:
		slowness := g.test.crowdedSlowness()
		return max(r.norm.due(), scale(r.norm.typical(), max(min(slowness/2, 2*onTimeWithin), slowness/6)))
	case Tuning:
		if len(g.routes) > 1 {
			return scale(r.norm.due(), 2)
		}
		return scale(r.norm.due(), tuningAllowance)
	}
	return r.norm.due()
}

// pace is the time in which a change of the limit shows in the slowest of its routes.
func (g *Group) pace() (longest time.Duration) {
	for _, r := range g.routes {
		longest = max(longest, r.norm.due(), r.norm.longest/4)
	}
	return longest
}

// slowest is the longest typical duration of its routes.
func (g *Group) slowest() (longest time.Duration) {
	for _, r := range g.routes {
		longest = max(longest, r.norm.typical())
	}
	return longest
}

// meanDue is the age at which a call in flight is due, on average.
func (g *Group) meanDue() time.Duration {
	var sum, calls float64
	for _, r := range g.routes {
		sum, calls = sum+float64(r.norm.due())*(float64(r.counted.calls)+0.1), calls+float64(r.counted.calls)+0.1
	}
	return scale(1, sum/calls)
}

// weight is that of a call of the heaviest of its routes.
func (g *Group) weight() (heaviest float64) {
	for _, r := range g.routes {
		heaviest = max(heaviest, r.weight)
	}
	return heaviest
}

func (c *Controller) setLimit(g *Group, units float64, why Reason) {
	if c.rehearsing {
		units = float64(c.bounds.Most)
	}
	if limit := clamp(math.Round(units), float64(c.bounds.Least), float64(c.bounds.Most)); limit != g.limit {
		g.limit, g.reason = limit, why
	}
}

// enter puts a group in a state, with a clean record.
func (c *Controller) enter(g *Group, s State) {
	g.state, g.since, g.progressed, g.passes, g.resultless = s, c.now, c.now, 0, 0
	for _, r := range g.routes {
		r.record = record{joined: c.now}
	}
}

// separate gives a route a group of its own, unless it has one, and returns it.
func (c *Controller) separate(r *Route) *Group {
	if r.Group == nil || len(r.Group.routes) > 1 {
		c.join(r, c.newGroup())
	}
	return r.Group
}

func (c *Controller) newGroup() *Group {
	g := new(Group)
	c.Groups = append(c.Groups, g)
	return g
}

func (c *Controller) join(r *Route, g *Group) {
	if r.Group != nil {
		c.leave(r)
	}
	r.Group, g.routes = g, append(g.routes, r)
	g.counted.shift(r.counted, 1)
}

func (c *Controller) leave(r *Route) {
	g := r.Group
	g.routes = slices.DeleteFunc(g.routes, func(other *Route) bool { return other == r })
	if g.counted.shift(r.counted, -1); g.Dissolved() {
		c.Groups = slices.DeleteFunc(c.Groups, func(other *Group) bool { return other == g })
	}
}
