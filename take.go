package permitgate

import (
	"context"

	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/sched"
)

// take is an acquire on any gate, and returns the watcher's token.
//
// acquire and do each spell out the plain case instead. It is too large to
// inline, and one more call would cost a tenth of their time.
func (g *Gate) take(ctx context.Context, r Request) (token int64, err error) {
	sched.Step("check context")
	err = ctx.Err()
	if err == nil && g.allows(r.Weight) && g.engine.FastAcquire(r.Weight) {
		if g.watcher == nil {
			return 0, nil
		}
		return g.watcher.Admitted(r.call(), 0, func() { g.engine.Release(r.Weight) }), nil
	}
	start := g.watcher.Now()
	if r.Weight < 1 {
		err = checkWeight(r.Weight)
	} else if err == nil {
		err = g.engine.Acquire(ctx, r.Weight, int8(r.Priority))
	}
	return g.report(r, g.watcher.Now()-start, err), err
}

// plain reports whether a call has nothing to do but take its units.
func (g *Gate) plain(weight int64) bool { return g.watcher == nil && g.allows(weight) }

// do needs no permit, since nobody else could release it.
func (g *Gate) do(ctx context.Context, r Request, fn func(context.Context) error) error {
	if !g.plain(r.Weight) {
		token, err := g.take(ctx, r)
		if err != nil {
			return err
		}
		defer (*gateOwner)(g).Finish(r, token, nil)
		return fn(ctx)
	}
	weight := r.Weight
	sched.Step("check context")
	err := ctx.Err()
	if err == nil && !g.engine.FastAcquire(weight) {
		err = g.engine.Acquire(ctx, weight, int8(r.Priority))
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
	p.gate, p.weight = g, weight // faster here than after the swap; a failed call hides p
	if g.plain(weight) {
		sched.Step("check context")
		if err = ctx.Err(); err == nil && !g.engine.FastAcquire(weight) {
			err = g.engine.Acquire(ctx, weight, 0)
		}
	} else {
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
	case weight < 1:
		err = checkWeight(weight)
	case g.engine.FastRefuse(weight):
		if g.watcher == nil {
			return nil, ErrUnavailable
		}
		err = ErrUnavailable
	case !g.allows(weight) || !g.engine.FastAcquire(weight):
		err = g.engine.TryAcquire(weight)
	}
	if g.watcher != nil {
		p.token = g.report(Request{Weight: weight}, 0, err)
	}
	if err != nil {
		return nil, err
	}
	p.gate, p.weight = g, weight
	return p, nil
}

// allows reports whether 1 <= weight <= maxWeight, which FastAcquire has no room
// to check.
func (g *Gate) allows(weight int64) bool { return uint64(weight-1) < uint64(g.maxWeight) }

func checkWeight(weight int64) error {
	if weight < 1 {
		return refusal.InvalidWeight(weight)
	}
	return nil
}

// A gateOwner keeps Finish out of the gate's own methods.
type gateOwner Gate

func (g *gateOwner) Finish(r Request, token int64, _ error) {
	if !g.engine.FastRelease(r.Weight) {
		g.engine.Release(r.Weight)
	}
	if g.watcher != nil {
		g.watcher.Released(r.call(), token)
	}
}
