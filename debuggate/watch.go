package debuggate

import (
	"slices"
	"sync"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/top"
	"github.com/permitgate/permitgate/telemetry"
)

const (
	sampleEvery = time.Second
	mostSamples = 300
)

// A watch is what the page remembers of one limiter, which is neither a chain nor a wrapper.
type watch struct {
	name        string
	step, steps int // its place in a chain, from 1, and the chain's length
	limiter     permitgate.Limiter
	rehearsals  []*permitgate.Rehearsal // those that wrap it
	stopHearing func()                  // nil if the limiter takes no listener

	busiest     top.Counter
	mostRefused telemetry.MostRefused

	mu       sync.Mutex
	total    calls
	sampled  calls             // the total at the last sample
	refusals map[refusal]int64 // bounded, as outcomes are a few fixed words
	history  []sample          // oldest first
}

// calls are counted by how they ended.
type calls struct {
	Admitted    int64 `json:"admitted"`
	Refused     int64 `json:"refused"`
	WouldRefuse int64 `json:"would_refuse"` // in a dry run
}

type refusal struct {
	Outcome string `json:"outcome"`
	DryRun  bool   `json:"dry_run"`
}

// A sample is the levels at one instant, and the calls since the sample before.
type sample struct {
	At      time.Time `json:"at"`
	Limit   int64     `json:"limit"`
	InUse   int64     `json:"in_use"`
	Waiting int       `json:"waiting"`
	calls
}

func watchesOf(name string, l permitgate.Limiter) []*watch {
	watches := unwrap(l)
	for i, w := range watches {
		w.name, w.step, w.steps = name, i+1, len(watches)
	}
	return watches
}

func unwrap(l permitgate.Limiter) (watches []*watch) {
	wrapper, ok := l.(interface{ Unwrap() []permitgate.Limiter })
	if !ok {
		return []*watch{{limiter: l, refusals: map[refusal]int64{}}}
	}
	for _, inner := range wrapper.Unwrap() {
		watches = append(watches, unwrap(inner)...)
	}
	if rehearsal, ok := l.(*permitgate.Rehearsal); ok {
		for _, w := range watches {
			w.rehearsals = append(w.rehearsals, rehearsal)
		}
	}
	return watches
}

type listenable interface {
	Listen(func(permitgate.CallEvent)) (stop func())
}

func (w *watch) start() {
	if l, ok := w.limiter.(listenable); ok {
		w.stopHearing = l.Listen(w.hear)
	}
	w.sample()
}

func (w *watch) stop() {
	if w.stopHearing != nil {
		w.stopHearing()
	}
}

func (w *watch) hear(e permitgate.CallEvent) {
	w.busiest.Add(e.Key)
	if e.Err != nil {
		w.mostRefused.Add(permitgate.RefuseEvent{Key: e.Key, Route: e.Route, Err: e.Err, DryRun: e.DryRun})
	}
	outcome := permitgate.OutcomeOf(e.Err)
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case e.Err == nil:
		w.total.Admitted++
		return
	case e.DryRun:
		w.total.WouldRefuse++
	default:
		w.total.Refused++
	}
	w.refusals[refusal{outcome, e.DryRun}]++
}

func (w *watch) levels() (levels permitgate.Levels) {
	if l, ok := w.limiter.(permitgate.Leveler); ok {
		levels = l.Levels()
	}
	levels.DryRun = slices.ContainsFunc(w.rehearsals, func(r *permitgate.Rehearsal) bool { return !r.Enforcing() })
	return levels
}

func (w *watch) sample() {
	defer observe.LogPanic("a limiter's Levels") // on a timer's goroutine it would end the program
	levels := w.levels()
	w.mu.Lock()
	defer w.mu.Unlock()
	since := calls{w.total.Admitted - w.sampled.Admitted, w.total.Refused - w.sampled.Refused, w.total.WouldRefuse - w.sampled.WouldRefuse}
	w.sampled = w.total
	w.history = append(w.history[max(0, len(w.history)+1-mostSamples):], sample{time.Now(), levels.Capacity, levels.Active, levels.Pending, since})
}
