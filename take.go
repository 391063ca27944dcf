package permitgate

import (
	"context"

	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/sched"
)

// take is an acquire without a permit. Its token is the watcher's, if there is one.
func (g *Gate) take(ctx context.Context, r Request) (token int64, err error) {
	sched.Step("check context")
	err = ctx.Err()
	if err == nil && g.allows(r.Weight) && g.engine.FastAcquire(r.Weight) {
		if g.watcher != nil {
			token = g.report(r, 0, nil)
		}
		return token, nil
	}

	start := g.watcher.Now()
	if r.Weight < 1 {
		err = checkWeight(r.Weight)
	} else if err == nil {
		err = g.engine.Acquire(ctx, r.Weight, int8(r.Priority))
	}
	if g.watcher != nil {
		token = g.report(r, g.watcher.Now()-start, err)
	}
	return token, err
}

// acquire fills in p. It does the plain case itself, since going through take
// would cost one more call.
func (g *Gate) acquire(ctx context.Context, weight int64, p *Permit) (_ *Permit, err error) {
	p.gate, p.grant.Request.Weight = g, weight // faster here than after the swap; a failed call hides p
	if g.watcher != nil || !g.allows(weight) {
		p.grant.Token, err = g.take(ctx, p.grant.Request)
	} else {
		sched.Step("check context")
		if err = ctx.Err(); err == nil && !g.engine.FastAcquire(weight) {
			err = g.engine.Acquire(ctx, weight, 0)
		}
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
		err = ErrUnavailable
	case !g.allows(weight) || !g.engine.FastAcquire(weight):
		err = g.engine.TryAcquire(weight)
	}
	if g.watcher != nil {
		p.grant.Token = g.report(Request{Weight: weight}, 0, err)
	}
	if err != nil {
		return nil, err
	}
	p.gate, p.grant.Request.Weight = g, weight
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
