package telemetry

import (
	"context"
	"errors"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/top"
)

// MostRefused finds the keys and the routes that were refused most in the last minute. The
// zero MostRefused is ready for use from any goroutine, and must not be copied.
//
// Its memory is bounded, whatever clients send. So a name is cut to 128 bytes, and with more
// than 128 names in five seconds a count can be too low, by under 1% of all refusals. No count
// is ever too high.
type MostRefused struct {
	keys, routes [2]top.Counter // enforced, and in a dry run
}

// Refused is how often one key or one route was refused. Fields may be added.
type Refused struct {
	Name   string // valid UTF-8
	Count  int64
	DryRun bool
}

// Add counts a refusal, unless the caller cancelled the call. It can be an observer's OnRefuse.
func (m *MostRefused) Add(e permitgate.RefuseEvent) {
	if errors.Is(e.Err, context.Canceled) {
		return
	}
	mode := 0
	if e.DryRun {
		mode = 1
	}
	m.keys[mode].Add(e.Key)
	m.routes[mode].Add(e.Route)
}

// Keys returns the n keys that were refused most, the greatest first, and then the same for
// a dry run.
func (m *MostRefused) Keys(n int) []Refused { return most(&m.keys, n) }

// Routes is like [MostRefused.Keys].
func (m *MostRefused) Routes(n int) []Refused { return most(&m.routes, n) }

func most(counters *[2]top.Counter, n int) (all []Refused) {
	for mode := range counters {
		for _, entry := range counters[mode].Most(max(n, 0)) {
			all = append(all, Refused{entry.Name, entry.Count, mode == 1})
		}
	}
	return all
}
