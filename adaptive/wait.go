package adaptive

import (
	"cmp"
	"context"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive/internal/control"
	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/fair"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/setting"
)

// Unless the user says otherwise, these bound a wait that has no deadline, and the callers
// that wait in one lane and in all. A burst within them is served whole.
const (
	longestWait = 30 * time.Second
	laneWaiters = 1 << 14
	allWaiters  = 1 << 16
)

// briefRounds is how many times a queue that does not shed serves its capacity with the
// oldest request first. After that it goes by arrival until it sheds. Otherwise each
// request would spend all its time waiting for its first call, and run out of it during
// a later one, where no waiter's expiry tells the controller to shed: requests of ten
// calls with one deadline then get a tenth of the possible goodput.
const briefRounds = 10

// queueSettings are those of a gate with that usher.
func (l *Limiter) queueSettings(usher setting.Usher) setting.Gate {
	s := l.config.Gate
	s.Usher, s.MaxWeight, s.RunsAlone = usher, unlimited, true
	if l.config.sheds && !s.QueueGiven {
		s.QueueCapacity = laneWaiters
	}
	if l.config.sheds && s.MaxWait == 0 {
		s.MaxWait = longestWait
	}
	return s
}

// Acquire makes a lane a [setting.Usher].
func (n *lane) Acquire(ctx context.Context, c setting.Caller, q setting.Queue) (wait time.Duration, err error) {
	if !q.FastAcquire(c.Weight) {
		c = inherit(ctx, c)
		if err = q.TryAcquireAt(c.Weight, c.Priority); err == refusal.ErrUnavailable {
			wait, err = n.wait(ctx, c, q)
		}
	}
	if err == nil && n.total != nil {
		return n.total.take(ctx, c, wait, q)
	}
	return wait, err
}

// inherit gives a caller that has found no room the age of the user's request, and its
// priority unless the caller names one (rule 27).
func inherit(ctx context.Context, c setting.Caller) setting.Caller {
	origin := permitgate.OriginOf(ctx)
	c.Priority, c.Age = cmp.Or(c.Priority, int8(origin.Priority)), ledger.AgeOf(origin.Began)
	return c
}

// Returned passes the units on to the total.
func (n *lane) Returned(units int64) {
	if n.total != nil {
		n.total.gate.Release(units)
	}
}

// Screen refuses a caller for whom the limiter's own bounds leave no place.
func (n *lane) Screen(c setting.Caller) error {
	routes := &n.limiter.routes
	if s := n.gate.Snapshot(); s.Available < c.Weight && s.Active > 0 && !n.hasPlace(c, routes.find(routes.likelyName(c.Route))) {
		return permitgate.ErrQueueFull
	}
	return nil
}

// hasPlace applies the bound on all waiters, and then that of the caller's short queue.
func (n *lane) hasPlace(c setting.Caller, r *route) bool {
	l := n.limiter
	if !l.hasPlace(n.gate) {
		return false
	}
	short := int(r.places.Load())
	if l.config.QueueGiven {
		if c.Key == "" || short == 0 {
			return true
		}
		short = max(l.config.QueueCapacity/2, 1) // which leaves places for the other keys
	}
	return short == 0 || !l.config.sheds || n.claims.size(l.claimOf(c, r)) < short
}

// hasPlace applies the bound on the waiters at all gates together. A gate whose own queue
// is full decides for itself, since a higher priority may take the place of a lower one.
func (l *Limiter) hasPlace(gate *permitgate.Gate) bool {
	switch {
	case l.config.QueueGiven:
		return gate.IsFull() || l.pending() < l.config.QueueCapacity
	case l.config.sheds:
		return l.steward.waiting.Load() < allWaiters
	}
	return true
}

// wait queues a caller, and tells the controller how that went. A caller whose turn has come
// gives its units back if its route has moved to another lane, or if it has too little time left.
func (n *lane) wait(ctx context.Context, c setting.Caller, q setting.Queue) (wait time.Duration, err error) {
	l := n.limiter
	route := l.routes.find(routeName(ctx, c.Route))
	e := control.Event{Kind: control.Refused, At: l.steward.now(), Route: route.state, Gate: n.group, Weight: c.Weight}
	if !n.hasPlace(c, route) {
		l.steward.record(&e)
		return 0, permitgate.ErrQueueFull
	}
	turn, began := l.turn(c, route, n.gate, n.sheds.Load()), e.At
	e.Kind, e.Left = control.Queued, timeLeft(ctx)
	turn.NewestFirst = n.stale.Load() || n.needsFreshCallers(route, e.Left)

	if l.config.sheds && route.places.Load() > 0 {
		own := l.claimOf(c, route)
		n.claims.join(own)
		defer n.claims.leave(own)
	}
	l.steward.beginWait(&e)
	err = l.waitInTurn(ctx, c, q, turn)
	e.Kind, e.At = control.Dequeued, l.steward.now()
	wait = e.At - began
	l.steward.endWait(&e)

	switch {
	case err != nil:
	case route.lane.Load() != n:
		q.Release(c.Weight)
		err = refusal.ErrMoved
	case n.binds.Load() && l.tooLate(ctx, route, wait):
		q.Release(c.Weight)
		err, e.Kind = permitgate.ErrShed, control.Expired
	}
	switch {
	case err == nil, err == refusal.ErrMoved:
		return wait, err
	case err == ctx.Err(), err == permitgate.ErrWaitTimeout:
		e.Kind = control.Expired
	case e.Kind != control.Expired:
		e.Kind = control.Refused
	}
	e.Wait = wait
	l.steward.record(&e)
	return wait, err
}

// needsFreshCallers reports whether a test would otherwise judge the backend by a burst of
// streams at the head of the queue, or by callers who have spent their time there. tooLate
// stops the latter, but only if it knows both their deadline and how long a call takes.
func (n *lane) needsFreshCallers(r *route, left time.Duration) bool {
	return control.State(n.state.Load()) == control.Testing && (left == 0 || r.typical.Load() == 0 || n.gate.Available() < 0)
}

// waitInTurn lets a caller with a deadline outlast the default bound on a wait. It goes to
// the back of its key's line, as those behind it will in their turn.
func (l *Limiter) waitInTurn(ctx context.Context, c setting.Caller, q setting.Queue, turn fair.Turn) error {
	_, hasDeadline := ctx.Deadline()
	for {
		if turn.Began = clock.Now(); c.Age > 0 {
			turn.Began = clock.At(permitgate.OriginOf(ctx).Began)
		}
		err := q.AcquireInTurn(ctx, c.Weight, c.Priority, turn)
		if err != permitgate.ErrWaitTimeout || !hasDeadline || l.MaxWait() > 0 {
			return err
		}
	}
}

// turn charges a caller for the time that its units will be held, so that a cheap call is
// not as dear as a costly one.
func (l *Limiter) turn(c setting.Caller, r *route, gate *permitgate.Gate, overloaded bool) fair.Turn {
	cost := float64(c.Weight) * float64(max(r.typical.Load(), time.Microsecond))
	if c.Key == "" {
		cost /= r.share.Load()
	}
	if l.config.shareOf != nil {
		cost /= float64(max(l.config.shareOf(c.Key), 1))
	}
	return fair.Turn{Key: cmp.Or(c.Key, r.name), Cost: cost, Sheds: overloaded && l.config.sheds, Age: c.Age, Brief: briefRounds * float64(gate.Capacity())}
}

// tooLate reports whether the wait has cost a caller the time that its work needs.
// Its timeout would be blamed on the backend. Worse, it would free its units at
// once and leave its work running there, which defeats any limit.
func (l *Limiter) tooLate(ctx context.Context, r *route, waited time.Duration) bool {
	left := timeLeft(ctx)
	return l.config.sheds && left > 0 && left/3 < r.typical.Load() && waited > left/8
}

// timeLeft is 0 only if there is no deadline.
func timeLeft(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return max(time.Until(deadline), 1)
	}
	return 0
}
