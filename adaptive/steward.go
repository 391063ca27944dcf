package adaptive

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive/internal/control"
	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/refusal"
)

// A steward runs the controller, and passes its decisions on to the gates. It has no
// goroutine. Its work is done by whichever caller finds some due and the lock free, and
// by a timer while anybody waits: only then does a decision matter if no call ends.
type steward struct {
	limiter *Limiter
	origin  time.Duration
	journal journal
	waiting atomic.Int64 // callers in the queues of all lanes and of the total

	// Written under mu, and read without it.
	due     atomic.Duration // the controller's next review
	eager   atomic.Bool     // some limit is not open, so each event may move it
	ticking atomic.Bool     // the timer will fire
	lanes   atomic.Pointer[[]*lane]
	closed  atomic.Bool

	mu         sync.Mutex // held over every change to a gate, so that they land in order
	controller *control.Controller
	routes     []*route
	laneOf     map[*control.Group]*lane
	timer      *time.Timer
	timerDue   time.Duration
}

func (s *steward) start(l *Limiter) {
	s.origin = clock.Now() - time.Hour
	c := &l.config
	bounds := control.Bounds{Least: c.least, Most: c.most, First: c.first, FirstInCalls: !c.firstGiven, Shared: c.shared}
	s.limiter, s.controller, s.laneOf = l, control.New(bounds, s.now()), map[*control.Group]*lane{}
	s.lanes.Store(new([]*lane))
	s.do(func() { l.routes.start(s) })
}

// now starts at an hour, so that the controller can take 0 for long ago.
func (s *steward) now() time.Duration { return clock.Now() - s.origin }

// record writes an event to the journal, and returns the ID of an admission. It runs the
// controller if there is reason to and the lock is free, and waits only for a full journal.
func (s *steward) record(e *control.Event) (id int64) {
	id, ok := s.journal.write(e)
	for ; !ok; id, ok = s.journal.write(e) {
		s.do(runtime.Gosched) // the oldest event's writer may need the processor
	}
	halfFull := id%(journalSize/2) == 0
	if (halfFull || e.At >= s.due.Load() || e.Kind >= control.Succeeded && s.eager.Load()) && s.mu.TryLock() {
		defer s.mu.Unlock()
		s.journal.replay(s.controller)
		s.steer(e.At)
	}
	return id
}

// do runs f under the lock, with the controller up to date, and then acts on what f has changed.
func (s *steward) do(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.journal.replay(s.controller)
	f()
	s.steer(s.now())
}

func (s *steward) beginWait(e *control.Event) {
	s.waiting.Inc()
	s.record(e)
	s.keepTicking()
}

// keepTicking is for a caller that has added itself to waiting. The timer clears ticking before
// it reads waiting, and the caller does the opposite, so one of the two sets it again.
func (s *steward) keepTicking() {
	if !s.ticking.Load() || s.waiting.Load() == 1 {
		s.do(func() {})
	}
}

func (s *steward) endWait(e *control.Event) {
	s.waiting.Dec()
	s.record(e)
}

func (s *steward) tick() { s.do(func() { s.ticking.Store(false) }) }

// steer runs a review if one is due, passes the decisions on, and sets the timer if anybody
// waits. It needs mu.
func (s *steward) steer(now time.Duration) {
	c := s.controller
	if now >= c.NextReview() {
		if config := &s.limiter.config; config.shared {
			c.Epoch = config.SinceEpoch() - s.now() // read anew, since the wall clock can be set
		}
		c.Review(now)
		s.publishRoutes()
	}
	s.publishLanes()
	if total := s.limiter.total.Load(); total != nil {
		total.follow()
	}
	due := c.NextReview()
	update(&s.due, due)
	if s.waiting.Load() > 0 && (!s.ticking.Load() || due < s.timerDue) {
		if s.timerDue = due; s.timer == nil {
			s.timer = time.AfterFunc(due-now, s.tick)
		} else {
			s.timer.Reset(due - now)
		}
		s.ticking.Store(true)
	}
}

func (s *steward) publishRoutes() {
	for _, r := range s.routes {
		if old := r.lane.Load(); old.group != r.state.Group {
			r.lane.Store(s.laneFor(r.state.Group))
		}
		update(&r.typical, r.state.Typical())
		update(&r.places, int64(r.state.Places()))
		update(&r.share, r.state.Share())
		oneIn := 1 // a greatest limit has to count every call
		if s.limiter.most.Load() == unlimited {
			oneIn = r.state.WatchOneIn(int(r.oneIn.Load()))
		}
		update(&r.oneIn, uint32(oneIn))
	}
}

// publishLanes follows publishRoutes, so that the callers whom a retired lane sends away
// find their new one. That lane is forgotten once its last holder has gone.
func (s *steward) publishLanes() {
	lanes, eager, anyGone := *s.lanes.Load(), false, false
	for _, n := range lanes {
		switch {
		case !n.group.Dissolved():
			n.follow()
			eager = eager || n.group.State() != control.Open
		case !n.retired.Load():
			n.retired.Store(true)
			delete(s.laneOf, n.group)
			_ = n.gate.SetLimits(permitgate.Limits{Refusal: refusal.ErrMoved}) // fails only when closed
		default:
			anyGone = anyGone || n.gone()
		}
	}
	if anyGone {
		s.lanes.Store(new(slices.DeleteFunc(slices.Clone(lanes), (*lane).gone)))
	}
	update(&s.eager, eager)
}

func (s *steward) laneFor(g *control.Group) *lane {
	n := s.laneOf[g]
	if n == nil {
		n = newLane(s.limiter, g)
		s.laneOf[g] = n
		s.lanes.Store(new(append(slices.Clip(*s.lanes.Load()), n)))
		if s.closed.Load() {
			n.gate.Close()
		}
	}
	return n
}

func (s *steward) addRoute(name string) *route {
	r := &route{name: name, state: s.controller.AddRoute()}
	r.share.Store(r.state.Share())
	r.oneIn.Store(1)
	r.lane.Store(s.laneFor(r.state.Group))
	s.routes = append(s.routes, r)
	return r
}

func (s *steward) removeRoute(r *route) {
	s.routes = slices.DeleteFunc(s.routes, func(other *route) bool { return other == r })
	s.controller.RemoveRoute(r.state)
}
