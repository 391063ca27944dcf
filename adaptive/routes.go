package adaptive

import (
	"context"
	"maps"
	"math/rand/v2"
	"strings"
	"time"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive/internal/control"
)

// These bound the memory that clients can claim by inventing routes.
const (
	mostRoutes   = 512
	longestRoute = 512 // bytes
	staleAfter   = 10 * time.Second
)

// timedRoute is the route of the calls that name none, and have a deadline.
const timedRoute = "(with a deadline)"

// A route is what callers need to know of a [control.Route]. The steward writes it.
type route struct {
	name    string
	state   *control.Route // only the steward may follow this
	lane    atomic.Pointer[lane]
	typical atomic.Duration // of a success; 0 until there is one
	places  atomic.Int64    // in its queue for each claim; 0 while that is patient
	share   atomic.Float64  // of its lane, against the other routes there
	oneIn   atomic.Uint32   // of its calls is watched; a power of two
}

func (r *route) gate() *permitgate.Gate { return r.lane.Load().gate }

// skips picks the calls that go unwatched. It does so by chance, since a counter would be
// written by every processor, and could fall in with a pattern of the caller's.
func (r *route) skips() bool { return rand.Uint32()&(r.oneIn.Load()-1) != 0 }

// A routeTable is read without a lock. The steward replaces the map to change it.
type routeTable struct {
	named     atomic.Pointer[map[string]*route]
	other     *route          // for calls with no route or deadline, and those whose route has no place
	fullUntil atomic.Duration // before then, no route can have gone stale
}

// routeName tells calls with no route apart by the one thing that they show. Streams and
// batches seldom have a deadline, and should not be refused for the overload of calls that do.
func routeName(ctx context.Context, given string) string {
	if given == "" {
		if _, ok := ctx.Deadline(); ok {
			return timedRoute
		}
	}
	return given
}

// likelyName is routeName for screening, which has no context.
func (t *routeTable) likelyName(given string) string {
	if given == "" && t.other.gate().Active() == 0 {
		return timedRoute
	}
	return given
}

// find adds no route.
func (t *routeTable) find(name string) *route {
	if name != "" {
		if r := (*t.named.Load())[name]; r != nil {
			return r
		}
	}
	return t.other
}

// route adds the route if it is new and there is room.
func (l *Limiter) route(name string) *route {
	r := l.routes.find(name)
	if r != l.routes.other || name == "" || len(name) > longestRoute || l.steward.now() < l.routes.fullUntil.Load() {
		return r
	}
	l.steward.do(func() { l.routes.add(name, &l.steward) })
	return l.routes.find(name)
}

func (t *routeTable) start(s *steward) {
	t.named.Store(&map[string]*route{})
	t.other = s.addRoute("")
}

func (t *routeTable) add(name string, s *steward) {
	if t.find(name) != t.other {
		return // another caller was first
	}
	named, now := maps.Clone(*t.named.Load()), s.now()
	if len(named) >= mostRoutes {
		maps.DeleteFunc(named, func(_ string, r *route) bool {
			stale := r.state.IdleFor(now) >= staleAfter
			if stale {
				s.removeRoute(r)
			}
			return stale
		})
	}
	if len(named) >= mostRoutes {
		t.fullUntil.Store(now + staleAfter/10)
		return
	}
	name = strings.Clone(name) // it may be a small part of a large string
	named[name] = s.addRoute(name)
	t.named.Store(&named)
}
