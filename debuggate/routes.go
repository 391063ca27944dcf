package debuggate

import (
	"cmp"
	"slices"
	"time"

	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/internal/top"
)

// A route is an [adaptive.RouteState], with the names and units of the JSON.
type route struct {
	Name      string         `json:"name"`
	State     adaptive.State `json:"state"`
	Limit     int64          `json:"limit"`
	Group     int            `json:"group"`
	Reading   reading        `json:"reading"`
	Decisions []decision     `json:"decisions,omitempty"` // newest first
}

type reading struct {
	InFlight int     `json:"in_flight"`
	Waiting  int     `json:"waiting"`
	Typical  seconds `json:"typical_seconds"`
	Recent   seconds `json:"recent_seconds"`
	Late     bool    `json:"late"`
	Failing  bool    `json:"failing"`
}

type decision struct {
	At      time.Time       `json:"at"`
	Action  adaptive.Action `json:"action"`
	Reason  adaptive.Reason `json:"reason"`
	From    int64           `json:"from"`
	To      int64           `json:"to"`
	Reading reading         `json:"reading"`
}

// routesOf puts the routes in trouble first, since the page has no room for hundreds.
func routesOf(states []adaptive.RouteState) (routes []route) {
	for _, s := range states {
		r := route{Name: top.Shown(s.Name), State: s.State, Limit: s.Limit, Group: s.Group, Reading: readingOf(s.Reading)}
		for _, d := range slices.Backward(s.Decisions) {
			r.Decisions = append(r.Decisions, decision{d.At, d.Action, d.Reason, d.From, d.To, readingOf(d.Reading)})
		}
		routes = append(routes, r)
	}
	slices.SortStableFunc(routes, func(a, b route) int { return cmp.Compare(b.trouble(), a.trouble()) })
	return routes
}

func (r route) trouble() int {
	switch {
	case r.State != adaptive.StateOpen:
		return 2
	case r.Reading.Late || r.Reading.Failing:
		return 1
	}
	return 0
}

func readingOf(r adaptive.Reading) reading {
	return reading{r.InFlight, r.Waiting, seconds(r.Typical.Seconds()), seconds(r.Recent.Seconds()), r.Late, r.Failing}
}
