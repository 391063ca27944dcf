package permitgate

import (
	"context"
	"time"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/sched"
)

// take is an acquire on a gate with no regulator, and returns the watcher's token.
//
// acquire and do each spell out the plain case instead. It is too large to
// inline, and one more call would cost a tenth of their time.
func (g *Gate) take(ctx context.Context, r Request) (token int64, err error) {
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
func (g *Gate) wait(ctx context.Context, r Request, ended error) (took time.Duration, err error) {
	switch {
	case r.Weight < 1:
		return 0, checkWeight(r.Weight)
	case ended != nil:
		return 0, ended
	case g.plainWeights.Load() > 0:
		return 0, g.engine.Acquire(ctx, r.Weight, int8(r.Priority))
	}
	start := clock.Now()
	err = g.engine.Acquire(ctx, r.Weight, int8(r.Priority))
	return clock.Now() - start, err
}

// report tells the listeners and the watcher how a call ended, and returns the token of its permit.
func (g *Gate) report(ctx context.Context, r Request, wait time.Duration, err error) (token int64) {
	if err != nil {
		g.tellRefused(ctx, r, wait, err)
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

// doInFull is do for a call that is not plain.
func (g *Gate) doInFull(ctx context.Context, r Request, fn func(context.Context) error) error {
	if g.regulator != nil {
		return g.doRegulated(ctx, r, fn)
	}
	token, err := g.take(ctx, r)
	if err != nil {
		return err
	}
	defer (*gateOwner)(g).Finish(r, token, nil)
	return fn(ctx)
}

// do needs no permit, since nobody else could release it. It takes no Request, which is
// too large to stay in registers.
func (g *Gate) do(ctx context.Context, weight int64, priority Priority, fn func(context.Context) error) error {
	if !g.plain(weight) {
		return g.doInFull(ctx, Request{Weight: weight, Priority: priority}, fn)
	}
	sched.Step("check context")
	err := ctx.Err()
	if err == nil && !g.engine.FastAcquire(weight) {
		err = g.engine.Acquire(ctx, weight, int8(priority))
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

// acquire fills in p.
func (g *Gate) acquire(ctx context.Context, weight int64, p *Permit) (_ *Permit, err error) {
	p.gate, p.request.Weight = g, weight // faster here than after the swap; a failed call hides p
	switch {
	case g.plain(weight):
		sched.Step("check context")
		if err = ctx.Err(); err == nil && !g.engine.FastAcquire(weight) {
			err = g.engine.Acquire(ctx, weight, 0)
		}
	case g.regulator != nil:
		return g.acquireRegulated(ctx, weight, true, p)
	default:
		p.token, err = g.take(ctx, Request{Weight: weight})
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
		p.token = g.report(context.Background(), Request{Weight: weight}, 0, err)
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

func (g *gateOwner) Finish(r Request, token int64, _ error) {
	if !g.engine.FastRelease(r.Weight) {
		g.engine.Release(r.Weight)
	}
	if g.watcher != nil {
		g.watcher.Released(r.call(), token, r.Weight)
	}
}

func (g *gateOwner) Give(units int64) {
	if !g.engine.FastRelease(units) {
		g.engine.Release(units)
	}
}

func (g *gateOwner) Watcher() *observe.Watcher { return g.watcher }
