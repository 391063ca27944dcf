package adaptive

import (
	"maps"
	"slices"
	"time"

	"github.com/permitgate/permitgate/adaptive/internal/control"
)

// A State says what the limiter is doing about a route.
type State string

// The states.
const (
	StateOpen    State = "open"    // it sees no overload, and the limit gives way whenever callers wait
	StateTesting State = "testing" // it has cut the limit, to see whether load is why calls fare badly
	StateTuning  State = "tuning"  // load was the cause, and it keeps the limit where most work gets done

	// StateStretching is a short break in tuning, while one limit is doubled to see which routes slow down.
	StateStretching State = "stretching"
)

var states = [...]State{
	control.Open: StateOpen, control.Testing: StateTesting, control.Tuning: StateTuning, control.Stretching: StateStretching,
}

// An Action is what a [Decision] did. More may be added.
type Action string

// The actions.
const (
	ActionWidened   Action = "widened"   // the limit of an open route gave way to its waiters
	ActionCut       Action = "cut"       // a test began, or went deeper
	ActionLimited   Action = "limited"   // calls fared better under the cut, so a limit stays
	ActionRaised    Action = "raised"    // a step of the tuning
	ActionLowered   Action = "lowered"   // a step of the tuning
	ActionJoined    Action = "joined"    // it now shares the limit of other routes in the same trouble
	ActionStretched Action = "stretched" // the limit was doubled for a moment, to see which routes slow down
	ActionLeft      Action = "left"      // it did not slow down with the others, and has left their limit
	ActionOpened    Action = "opened"    // load was not the cause, or is no longer
	ActionBounded   Action = "bounded"   // by [Limiter.SetBounds]
)

var actions = [...]Action{
	control.Widened: ActionWidened, control.Cut: ActionCut, control.Limited: ActionLimited,
	control.Raised: ActionRaised, control.Lowered: ActionLowered, control.Joined: ActionJoined,
	control.Stretched: ActionStretched, control.Left: ActionLeft, control.Opened: ActionOpened, control.Bounded: ActionBounded,
}

// A RouteState is what the limiter knows of one route. Fields may be added.
type RouteState struct {
	Name      string // calls with no route are under "", or "(with a deadline)" if they have one
	State     State
	Limit     int64
	Group     int // routes with the same number share that limit
	Reading   Reading
	Decisions []Decision // the last few, oldest first
}

// A Reading is what was measured of a route at one instant. Fields may be added.
type Reading struct {
	InFlight int           // its calls that count against the limit
	Waiting  int           // callers that wait for that limit, on any route that shares it
	Typical  time.Duration // of a success when nothing is wrong; 0 before the first
	Recent   time.Duration // of the last few successes
	Late     bool          // far fewer calls than usual are on time
	Failing  bool          // far fewer than usual succeed
}

// A Decision is a change to a route's limit or state. Fields may be added.
type Decision struct {
	At       time.Time
	Action   Action
	Reason   Reason
	From, To int64   // the limit
	Reading  Reading // just before
}

// Routes returns the routes in the order of their names. It is for a status page and not for
// each call, since the limits stand still while it runs.
func (l *Limiter) Routes() (routes []RouteState) {
	l.steward.do(func() {
		named, groups := *l.routes.named.Load(), map[*control.Group]int{}
		origin := time.Now().Add(-l.steward.now())
		if l.routes.other.state.Used() || len(named) == 0 {
			routes = append(routes, describe("", l.routes.other.state, groups, origin))
		}
		for _, name := range slices.Sorted(maps.Keys(named)) {
			routes = append(routes, describe(name, named[name].state, groups, origin))
		}
	})
	return routes
}

// describe gives the route's group a number, if it has none yet.
func describe(name string, r *control.Route, groups map[*control.Group]int, origin time.Time) RouteState {
	if groups[r.Group] == 0 {
		groups[r.Group] = len(groups) + 1
	}
	s := RouteState{Name: name, State: states[r.Group.State()], Limit: r.Group.Limit(), Group: groups[r.Group], Reading: Reading(r.Reading())}
	for _, d := range r.Decisions() {
		s.Decisions = append(s.Decisions, Decision{
			At: origin.Add(d.At), Action: actions[d.Action], Reason: reasons[d.Reason], From: d.From, To: d.To, Reading: Reading(d.Reading),
		})
	}
	return s
}
