package backpressure

import (
	"context"
	"errors"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/sched"
)

// acquire fills in p.
func (g *Gate) acquire(ctx context.Context, weight int64, p *Permit) (_ *Permit, err error) {
	if p.token, err = g.admit(ctx, permitgate.Request{Weight: weight}); err != nil {
		return nil, err
	}
	p.gate, p.weight = g, weight
	return p, nil
}

// try is acquire for a call that does not wait.
func (g *Gate) try(weight int64, p *Permit) (*Permit, error) {
	err := g.take(weight)
	if g.watcher != nil {
		p.token = g.report(permitgate.Request{Weight: weight}, 0, err)
	}
	if err != nil {
		return nil, err
	}
	p.gate, p.weight = g, weight
	return p, nil
}

// admit is an acquire without a permit. Its token is the watcher's, if there is one.
func (g *Gate) admit(ctx context.Context, r permitgate.Request) (token int64, err error) {
	var waited time.Duration
	sched.Step("check context")
	if err = ctx.Err(); err == nil || r.Weight < 1 { // an invalid weight outranks an ended context
		if err = g.take(r.Weight); err != nil && errors.Is(err, permitgate.ErrUnavailable) {
			start := g.watcher.Now()
			err = g.wait(ctx, r.Weight)
			waited = g.watcher.Now() - start
		}
	}
	if g.watcher != nil {
		token = g.report(r, waited, err)
	}
	return token, err
}

// report tells the watcher how a call ended, and returns the token of its permit.
func (g *Gate) report(r permitgate.Request, waited time.Duration, err error) (token int64) {
	if err != nil {
		g.watcher.Refused(call(r), waited, err)
		return 0
	}
	return g.watcher.Admitted(call(r), waited, func() { g.give(r.Weight) })
}

func call(r permitgate.Request) observe.Call {
	return observe.Call{Weight: r.Weight, Key: r.Key, Priority: int8(r.Priority)}
}

// take admits a newcomer within the configured capacity, or refuses it. Here
// and in wait inner's permit is dropped, since holding on to it would cost an
// allocation: give returns the units bare.
func (g *Gate) take(weight int64) error {
	if tried, err := g.tryUnlent(weight); tried {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	// During a loan either producers wait or every unit is held. To try anyway
	// could catch a lent unit between its release and its taking back.
	if s := g.settle(); s.Capacity > g.capacity && !s.Closed && 1 <= weight && weight <= g.capacity {
		return permitgate.ErrUnavailable
	}
	_, err := g.inner.TryAcquireN(weight)
	return err
}

// tryUnlent tries without mu, unless there is a loan. It counts itself and then
// reads lending again, and lend does the opposite, so no loan can begin in between
// and give it units that are meant for the waiters.
func (g *Gate) tryUnlent(weight int64) (tried bool, err error) {
	if g.lending.Load() {
		return false, nil // before counting, so that a stream of tries cannot starve lend
	}
	sched.Step("begin try")
	g.trying.Add(1)
	if tried = !g.lending.Load(); tried {
		_, err = g.inner.TryAcquireN(weight)
	}
	sched.Step("end try")
	g.trying.Add(-1)
	return tried, err
}

// wait queues a producer. It is counted before it joins the queue and until
// after it has left, so nobody is ever queued while the pace is paused.
func (g *Gate) wait(ctx context.Context, weight int64) error {
	g.countWaiting(+1)
	defer g.countWaiting(-1)
	_, err := g.inner.AcquireN(ctx, weight)
	return err
}

func (g *Gate) countWaiting(change int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting += change
	g.settle()
}

// give returns units. During a loan it does so under mu, or it could fall between
// the two steps of a reset, and miss a waiter that the loan made room for.
func (g *Gate) give(weight int64) {
	if !g.lending.Load() {
		g.inner.Release(weight)
		if !g.lending.Load() {
			return
		}
		weight = 0 // a refill came in between, and its loan may now be left over
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inner.Release(weight)
	g.settle()
}
