package adaptive

import (
	"maps"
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

// A route is what callers need to know of a [control.Route]. The steward writes it.
type route struct {
	state   *control.Route // only the steward may follow this
	lane    atomic.Pointer[lane]
	typical atomic.Duration // of a success; 0 until there is one
	atEase  atomic.Bool
	dice    atomic.Uint32 // callers write this
}

func (r *route) gate() *permitgate.Gate { return r.lane.Load().gate }

// skips picks the seven calls in eight that go unwatched on a route that is at ease.
// Steps of the golden ratio fall in with no pattern of the caller's, and unlike random
// numbers they let a test repeat.
func (r *route) skips() bool { return r.atEase.Load() && r.dice.Add(0x9e3779b9) >= 1<<32/8 }

// A routeTable is read without a lock. The steward replaces the map to change it.
type routeTable struct {
	named     atomic.Pointer[map[string]*route]
	other     *route          // for calls with no route, and those whose route has no place
	fullUntil atomic.Duration // before then, no route can have gone stale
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
	t.other = s.addRoute()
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
	named[strings.Clone(name)] = s.addRoute() // the name may be a small part of a large string
	t.named.Store(&named)
}
