package debuggate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/internal/top"
	"github.com/permitgate/permitgate/telemetry"
)

const (
	namesShown   = 10
	holdersShown = 5
)

// A report is all that the page shows, and is its JSON.
type report struct {
	At       time.Time       `json:"at"`
	Limiters []limiterReport `json:"limiters"`
}

type limiterReport struct {
	Name   string `json:"name"`
	Step   int    `json:"step"`
	Steps  int    `json:"steps"`
	Type   string `json:"type"`
	DryRun bool   `json:"dry_run"`

	Levels   *levels        `json:"levels"` // nil if the limiter has none
	Calls    *calls         `json:"calls"`  // since the handler was made; nil if the limiter takes no listener
	Refusals []refusalCount `json:"refusals,omitempty"`
	History  []sample       `json:"history"`

	BusiestKeys       []nameCount `json:"busiest_keys,omitempty"`
	MostRefusedKeys   []nameCount `json:"most_refused_keys,omitempty"`
	MostRefusedRoutes []nameCount `json:"most_refused_routes,omitempty"`
	Routes            []route     `json:"routes,omitempty"`
	Holders           []holder    `json:"oldest_holders,omitempty"`
}

type levels struct {
	Limit         int64  `json:"limit"`
	InUse         int64  `json:"in_use"`
	Waiting       int64  `json:"waiting"`
	QueueCapacity *int64 `json:"queue_capacity"` // nil if the queue is unbounded
	Withheld      int64  `json:"withheld,omitempty"`
	Lent          int64  `json:"lent,omitempty"`
	SharedLimit   int64  `json:"shared_limit,omitempty"`
	Partitions    int    `json:"partitions,omitempty"`
	Reason        string `json:"reason,omitempty"`
	Error         string `json:"error,omitempty"`
}

type refusalCount struct {
	refusal
	Count int64 `json:"count"`
}

type nameCount struct {
	Name   string `json:"name"`
	Count  int64  `json:"count"`
	DryRun bool   `json:"dry_run,omitempty"`
}

type holder struct {
	Key    string  `json:"key"`
	Weight int64   `json:"weight"`
	Age    seconds `json:"age_seconds"`
	Stack  string  `json:"stack"`
}

func (w *watch) report() limiterReport {
	now := w.levels()
	r := limiterReport{
		Name: strings.ToValidUTF8(w.name, "\uFFFD"), Step: w.step, Steps: w.steps, DryRun: now.DryRun,
		Type:            strings.TrimPrefix(fmt.Sprintf("%T", w.limiter), "*"),
		MostRefusedKeys: countsOf(w.mostRefused.Keys(namesShown)), MostRefusedRoutes: countsOf(w.mostRefused.Routes(namesShown)),
	}
	w.addCalls(&r)
	for _, key := range w.busiest.Most(namesShown) {
		r.BusiestKeys = append(r.BusiestKeys, nameCount{Name: key.Name, Count: key.Count})
	}
	if _, ok := w.limiter.(permitgate.Leveler); ok {
		r.Levels = levelsOf(now)
	}
	if l, ok := w.limiter.(interface{ Routes() []adaptive.RouteState }); ok {
		r.Routes = routesOf(l.Routes())
	}
	if l, ok := w.limiter.(interface{ Holders() []permitgate.Holder }); ok {
		all := l.Holders()
		for _, h := range all[:min(len(all), holdersShown)] {
			r.Holders = append(r.Holders, holder{top.Shown(h.Key), h.Weight, seconds(h.Age.Seconds()), h.Stack})
		}
	}
	return r
}

func (w *watch) addCalls(r *limiterReport) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r.History = slices.Clone(w.history)
	if w.stopHearing != nil {
		r.Calls = new(w.total)
	}
	for kind, count := range w.refusals {
		r.Refusals = append(r.Refusals, refusalCount{kind, count})
	}
	slices.SortFunc(r.Refusals, func(a, b refusalCount) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Outcome, b.Outcome))
	})
}

func levelsOf(l permitgate.Levels) *levels {
	shown := &levels{
		Limit: l.Capacity, InUse: l.Active, Waiting: int64(l.Pending), Withheld: l.Withheld, Lent: l.Lent,
		SharedLimit: l.SharedLimit, Partitions: l.Partitions, Reason: l.Reason,
	}
	if l.QueueCapacity != permitgate.Unbounded {
		shown.QueueCapacity = new(int64(l.QueueCapacity))
	}
	if l.Err != nil {
		shown.Error = l.Err.Error()
	}
	return shown
}

func countsOf(most []telemetry.Refused) (counts []nameCount) {
	for _, refused := range most {
		counts = append(counts, nameCount{refused.Name, refused.Count, refused.DryRun})
	}
	return counts
}
