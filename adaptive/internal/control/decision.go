package control

import (
	"math"
	"slices"
	"time"
)

const decisionsKept = 8 // for each route

// An Action is what a decision did.
type Action uint8

// The actions, which package adaptive explains.
const (
	Widened Action = iota
	Cut
	Limited
	Raised
	Lowered
	Joined
	Stretched
	Left
	Opened
	Bounded
)

// A Decision is a change to a route's limit or state, with what was measured at the time.
type Decision struct {
	At       time.Duration
	Action   Action
	Reason   Reason
	From, To int64
	Reading
}

// A Reading is what is measured of a route at one instant.
type Reading struct {
	InFlight, Waiting int
	Typical, Recent   time.Duration
	Late, Failing     bool
}

// Reading returns the route's present measurements.
func (r *Route) Reading() Reading {
	reading := Reading{
		InFlight: r.counted.calls, Waiting: r.Group.queue.waiting.calls, Typical: r.norm.typical(),
		Late: r.late.rings(), Failing: r.failing.rings(),
	}
	if r.norm.successes > 0 {
		reading.Recent = scale(1, math.Exp(r.logLatest))
	}
	return reading
}

// Decisions returns the route's last decisions, oldest first.
func (r *Route) Decisions() []Decision {
	r.settleDecision()
	return slices.Clone(r.decisions)
}

// explain begins the record of a decision about these routes. It is called before the
// decision changes anything, and [Route.settleDecision] later adds the outcome.
//
// A tuning limit moves all the time. Those steps replace each other, or they would
// soon push out the decision that began the tuning.
func (c *Controller) explain(action Action, routes ...*Route) {
	for _, r := range routes {
		r.settleDecision()
		d := Decision{At: c.now, Action: action, From: r.Group.Limit(), Reading: r.Reading()}
		for i := len(r.decisions) - 1; i >= 0 && r.decisions[i].Action.isStep(); i-- {
			if r.decisions[i].Action == action {
				r.decisions = slices.Delete(r.decisions, i, i+1)
			}
		}
		if len(r.decisions) == decisionsKept {
			r.decisions = slices.Delete(r.decisions, 0, 1)
		}
		r.decisions, r.deciding = append(r.decisions, d), true
	}
}

func (a Action) isStep() bool { return a == Widened || a == Raised || a == Lowered }

func (r *Route) settleDecision() {
	if r.deciding {
		last := &r.decisions[len(r.decisions)-1]
		last.To, last.Reason, r.deciding = r.Group.Limit(), r.Group.reason, false
	}
}
