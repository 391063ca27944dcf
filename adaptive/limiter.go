package adaptive

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/refusal"
)

// A Limiter finds the limits that its calls need. Make one with [New], and do not copy
// it. It has no goroutine or timer unless callers wait, and needs no Close.
type Limiter struct {
	config  config
	routes  routeTable
	steward steward

	// A call that is still running at its deadline has met overload, if a timeout is that.
	// The user's own test has to say so once.
	timeoutsCount atomic.Bool

	express *permitgate.Gate      // has no limit, for the calls that are not worth watching
	most    atomic.Int64          // the greatest limit
	total   atomic.Pointer[total] // nil until there is a greatest limit
}

// New returns a limiter. A bad option gives an error that matches
// [permitgate.ErrInvalidConfig].
func New(opts ...Option) (*Limiter, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	l := &Limiter{config: c}
	l.timeoutsCount.Store(!c.testGiven)
	l.express = newGate(l.config.Gate, unlimited)
	if l.most.Store(c.most); c.most < unlimited {
		l.total.Store(newTotal(l))
	}
	l.steward.start(l)
	return l, nil
}

// Do is [Limiter.DoN] with a weight of 1.
func (l *Limiter) Do(ctx context.Context, fn func(context.Context) error) error {
	return l.DoN(ctx, 1, fn)
}

// DoN runs fn while it holds weight units, at least 1, and learns from its
// duration and its error, which it returns. It releases the units when fn returns,
// panics or exits its goroutine. It fails as [Limiter.Enter] does.
//
// Its calls have no route and no key. [permitgate.Run] can give them both.
func (l *Limiter) DoN(ctx context.Context, weight int64, fn func(context.Context) error) error {
	if l.route(routeName(ctx, "")).skips() {
		return l.express.DoN(ctx, weight, fn)
	}
	if weight == 0 {
		return l.routes.other.gate().DoN(ctx, weight, fn) // which refuses it, where a Request would take it for 1
	}
	return permitgate.Run(ctx, (*watched)(l), permitgate.Request{Weight: weight}, fn)
}

// Enter makes the limiter a [permitgate.Limiter]. It fails as a gate with
// [permitgate.WithShedding] does. Under overload it also gives [permitgate.ErrShed] to a
// waiter whose turn comes too close to its deadline.
//
// A caller heavier than its limit waits until the limit has grown, or until it can run
// alone. Only one above [WithMaxLimit] gets [permitgate.ErrTooHeavy].
func (l *Limiter) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	if l.route(routeName(ctx, r.Route)).skips() {
		return l.express.Enter(ctx, r)
	}
	return (*watched)(l).Enter(ctx, r)
}

// watched is the limiter for a call that goes through its route's lane.
type watched Limiter

func (w *watched) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	l := (*Limiter)(w)
	due := clock.Never
	if maxWait := l.MaxWait(); maxWait > 0 {
		due = clock.After(clock.Now(), maxWait)
	}
	grant, err := l.route(routeName(ctx, r.Route)).gate().Enter(ctx, r)
	if err == refusal.ErrMoved {
		return l.enterAgain(ctx, r, due)
	}
	return grant, err
}

// enterAgain is for a caller whose route has moved to another lane. The gate there would
// start the user's max wait anew, so the context ends it when it is due.
func (l *Limiter) enterAgain(ctx context.Context, r permitgate.Request, due time.Duration) (permitgate.Grant, error) {
	bounded, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if due != clock.Never {
		defer time.AfterFunc(due-clock.Now(), func() { cancel(refusal.CutShort{Err: permitgate.ErrWaitTimeout}) }).Stop()
	}
	for {
		grant, err := l.route(routeName(ctx, r.Route)).gate().Enter(bounded, r)
		if err != nil && err == bounded.Err() {
			return grant, cmp.Or(ctx.Err(), permitgate.ErrWaitTimeout)
		}
		if err != refusal.ErrMoved {
			return grant, err
		}
	}
}

// Screen makes the limiter a [permitgate.Screener].
func (l *Limiter) Screen(r permitgate.Request) error {
	l.route(r.Route) // or a new route would be screened as one of the others
	for {
		gate := l.routes.find(l.routes.likelyName(r.Route)).gate()
		if l.needsACaller(gate) {
			return nil
		}
		if err := gate.Screen(r); err != refusal.ErrMoved {
			return err
		}
	}
}

// needsACaller reports whether a full gate's next caller must get as far as Enter. With no
// queue there is no timer, so only such a caller runs a review that is due, and shows the
// controller that somebody wants in. If all were screened out, one hung call could fill
// the limit for good.
func (l *Limiter) needsACaller(gate *permitgate.Gate) bool {
	noQueue := l.config.QueueGiven && l.config.QueueCapacity == 0
	return noQueue && gate.Available() <= 0 && !l.steward.closed.Load() && l.steward.now() >= l.steward.due.Load()
}
