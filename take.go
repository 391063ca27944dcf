package permitgate

import (
	"cmp"
	"context"
	"time"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/sched"
)

// takePlain is an acquire for which [Gate.plain] holds.
//
// Gate.acquire and Gate.do each spell it out instead. It is too large to inline, and one more
// call would cost a tenth of their time.
func (g *Gate) takePlain(ctx context.Context, weight int64, priority Priority) error {
	sched.Step("check context")
	if err := ctx.Err(); err != nil || g.engine.FastAcquire(weight) {
		return err
	}
	rank, age := g.standing(ctx, priority)
	return g.engine.Acquire(ctx, weight, rank, age)
}

// take is any acquire on a gate with no regulator, and returns the watcher's token.
func (g *Gate) take(ctx context.Context, r *Request) (token int64, err error) {
	var wait time.Duration
	sched.Step("check context")
	if err = ctx.Err(); err != nil || !g.allows(r.Weight) || !g.engine.FastAcquire(r.Weight) {
		wait, err = g.wait(ctx, r, err)
	}
	if g.plainWeights.Load() == 0 {
		token = g.report(ctx, r, wait, err)
	}
	return token, err
}

// wait goes on with an acquire whose first attempt failed, or found the context ended.
// It reads the clock only if somebody wants to know how long it took.
func (g *Gate) wait(ctx context.Context, r *Request, ended error) (took time.Duration, err error) {
	switch {
	case r.Weight < 1:
		return 0, checkWeight(r.Weight)
	case ended != nil:
		return 0, ended
	}
	priority, age := g.standing(ctx, r.Priority)
	if g.plainWeights.Load() > 0 {
		return 0, g.engine.Acquire(ctx, r.Weight, priority, age)
	}
	start := clock.Now()
	err = g.engine.Acquire(ctx, r.Weight, priority, age)
	return clock.Now() - start, err
}

// standing returns the priority and the age of a call that has found no room (rule 27).
// It reads the clock only on a gate that sheds, as no other has a use for the age.
func (g *Gate) standing(ctx context.Context, named Priority) (priority int8, age ledger.Age) {
	origin := OriginOf(ctx)
	if g.engine.Sheds() {
		age = ledger.AgeOf(origin.Began)
	}
	return int8(cmp.Or(named, origin.Priority)), age
}

// inherited returns the priority that the watcher is to hear of: that of the user's request.
// A watcher hears of calls that find room too, and its counts by priority would be wrong
// without them. With no watcher, the looking is left to standing.
func (g *Gate) inherited(ctx context.Context, named Priority) Priority {
	if g.watcher == nil {
		return named
	}
	return priorityUnder(ctx, named)
}

// priorityUnder is a function of its own to keep inherited small enough to inline.
func priorityUnder(ctx context.Context, named Priority) Priority {
	return cmp.Or(named, OriginOf(ctx).Priority)
}

// report tells the listeners and the watcher how a call ended, and returns the token of its permit.
func (g *Gate) report(ctx context.Context, r *Request, wait time.Duration, err error) (token int64) {
	if err != nil {
		g.tellRefused(ctx, *r, wait, err)
		return 0
	}
	if g.tap.Admitted(r.Key, r.Route); g.watcher == nil {
		return 0
	}
	return g.watcher.Admitted(r.call(), wait, func() { g.engine.Release(r.Weight) })
}

// allows reports whether 1 <= weight <= maxWeight, which FastAcquire has no room
// to check.
func (g *Gate) allows(weight int64) bool { return uint64(weight-1) < uint64(g.maxWeight) }

// plain reports whether a call has nothing to do but take its units.
func (g *Gate) plain(weight int64) bool { return uint64(weight-1) < uint64(g.plainWeights.Load()) }

// enterInFull is Enter for a call that is not plain. The grant has the call's request.
func (g *Gate) enterInFull(ctx context.Context, grant *Grant) (err error) {
	grant.Request.Priority = g.inherited(ctx, grant.Request.Priority)
	if g.regulator != nil {
		return g.enterRegulated(ctx, true, grant)
	}
	grant.Token, err = g.take(ctx, &grant.Request)
	return err
}

// doInFull is do for a call that is not plain.
func (g *Gate) doInFull(ctx context.Context, r *Request, fn func(context.Context) error) error {
	r.Priority = g.inherited(ctx, r.Priority)
	if g.regulator != nil {
		return g.doRegulated(ctx, r, fn)
	}
	token, err := g.take(ctx, r)
	if err != nil {
		return err
	}
	defer g.finish(r, token)
	return fn(ctx)
}

// do needs no permit, since nobody else could release it. It takes no Request, which is
// too large to stay in registers.
func (g *Gate) do(ctx context.Context, weight int64, priority Priority, fn func(context.Context) error) error {
	if !g.plain(weight) {
		return g.doInFull(ctx, &Request{Weight: weight, Priority: priority}, fn)
	}
	sched.Step("check context")
	err := ctx.Err()
	if err == nil && !g.engine.FastAcquire(weight) {
		rank, age := g.standing(ctx, priority)
		err = g.engine.Acquire(ctx, weight, rank, age)
	}
	if err != nil {
		return err
	}
	defer func() {
		if !g.engine.FastRelease(weight) {
			g.engine.Release(weight)
		}
	}()
	return fn(ctx)
}

// finish ends a call that take has admitted.
func (g *Gate) finish(r *Request, token int64) {
	if !g.engine.FastRelease(r.Weight) {
		g.engine.Release(r.Weight)
	}
	if g.watcher != nil {
		g.watcher.Released(r.call(), token, r.Weight)
	}
}

// acquire fills in p.
func (g *Gate) acquire(ctx context.Context, weight int64, p *Permit) (_ *Permit, err error) {
	p.gate, p.request.Weight = g, weight // faster here than after the swap; a failed call hides p
	switch {
	case g.plain(weight):
		sched.Step("check context")
		if err = ctx.Err(); err == nil && !g.engine.FastAcquire(weight) {
			priority, age := g.standing(ctx, PriorityNormal)
			err = g.engine.Acquire(ctx, weight, priority, age)
		}
	case g.regulator != nil:
		return g.acquireRegulated(ctx, weight, true, p)
	default:
		p.request.Priority = g.inherited(ctx, PriorityNormal)
		p.token, err = g.take(ctx, &p.request)
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// try is acquire for a call that does not wait.
func (g *Gate) try(weight int64, p *Permit) (_ *Permit, err error) {
	switch {
	case g.plain(weight) && g.engine.FastRefuse(weight):
		return nil, ErrUnavailable
	case g.regulator != nil:
		return g.acquireRegulated(context.Background(), weight, false, p)
	case !g.allows(weight) || !g.engine.FastAcquire(weight):
		err = g.tryAgain(weight)
	}
	if g.plainWeights.Load() == 0 {
		p.token = g.report(context.Background(), &Request{Weight: weight}, 0, err)
	}
	if err != nil {
		return nil, err
	}
	p.gate, p.request.Weight = g, weight
	return p, nil
}

// tryAgain is wait for a try.
func (g *Gate) tryAgain(weight int64) error {
	if weight < 1 {
		return checkWeight(weight)
	}
	return g.engine.TryAcquire(weight)
}

func checkWeight(weight int64) error {
	if weight < 1 {
		return refusal.InvalidWeight(weight)
	}
	return nil
}

// A gateOwner is a gate as a [stock]. The type keeps these methods out of the gate's own.
type gateOwner Gate

func (g *gateOwner) Finish(r Request, token int64, _ error) { (*Gate)(g).finish(&r, token) }

func (g *gateOwner) Give(units int64) {
	if !g.engine.FastRelease(units) {
		g.engine.Release(units)
	}
}

func (g *gateOwner) Watcher() *observe.Watcher { return g.watcher }
