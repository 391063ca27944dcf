package permitgate

import (
	"context"
	"time"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/sched"
)

// take is an acquire on any gate. It fills in the regulator's admission, and returns
// the watcher's token.
//
// acquire and do each spell out the plain case instead. It is too large to
// inline, and one more call would cost a tenth of their time.
func (g *Gate) take(ctx context.Context, r Request, a *Admission) (token int64, err error) {
	var wait time.Duration
	for {
		sched.Step("check context")
		if err = ctx.Err(); r.Weight < 1 {
			err = checkWeight(r.Weight)
		} else if err == nil && (r.Weight > g.maxWeight || !g.engine.FastAcquire(r.Weight)) {
			start := g.now()
			err = g.engine.Acquire(ctx, r.Weight, g.rank(r))
			wait += g.now() - start
		}
		if err == nil && g.regulator != nil {
			if err = g.consult(ctx, r, wait, a); err == nil && a.Again {
				continue
			}
		}
		if err != nil {
			g.refused(ctx, r, wait, err)
		} else if g.watcher != nil {
			token = g.admitted(r, wait, a)
		}
		return token, err
	}
}

// plain reports whether a call has nothing to do but take its units. FastAcquire has
// no room to check the weight, which this does too.
func (g *Gate) plain(weight int64) bool { return uint64(weight-1) < uint64(g.plainWeights) }

// do needs no permit, since nobody else could release it.
func (g *Gate) do(ctx context.Context, r Request, fn func(context.Context) error) error {
	if !g.plain(r.Weight) {
		return g.doAttended(ctx, r, fn)
	}
	weight := r.Weight
	sched.Step("check context")
	err := ctx.Err()
	if err == nil && !g.engine.FastAcquire(weight) {
		err = g.engine.Acquire(ctx, weight, g.rank(r))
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

// doAttended is do for a gate that may have a watcher or a regulator.
func (g *Gate) doAttended(ctx context.Context, r Request, fn func(context.Context) error) error {
	var a Admission
	token, err := g.take(ctx, r, &a)
	if err != nil {
		return err
	}
	if a.Context != nil {
		ctx = a.Context
	}
	result := ErrNoResult
	defer func() { g.finish(r, token, &a, result) }()
	result = fn(ctx)
	return result
}

// acquire fills in p.
func (g *Gate) acquire(ctx context.Context, weight int64, p *Permit) (_ *Permit, err error) {
	p.request.Weight = weight // faster here than after the swap; a failed call hides p
	if g.plain(weight) {
		p.plainGate = g
		sched.Step("check context")
		if err = ctx.Err(); err == nil && !g.engine.FastAcquire(weight) {
			err = g.engine.Acquire(ctx, weight, 0)
		}
	} else {
		var a Admission
		if p.token, err = g.take(ctx, p.request, &a); err == nil {
			p.owner, p.token = g.ownerOf(&a, p.token)
		}
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// try is acquire for a call that does not wait.
func (g *Gate) try(weight int64, p *Permit) (*Permit, error) {
	if !g.plain(weight) {
		return g.tryAttended(weight, p)
	}
	if g.engine.FastRefuse(weight) {
		return nil, ErrUnavailable
	}
	if !g.engine.FastAcquire(weight) {
		if err := g.engine.TryAcquire(weight); err != nil {
			return nil, err
		}
	}
	p.plainGate, p.request.Weight = g, weight
	return p, nil
}

func (g *Gate) tryAttended(weight int64, p *Permit) (*Permit, error) {
	ctx, r, err := context.Background(), Request{Weight: weight}, checkWeight(weight)
	if err == nil && (weight > g.maxWeight || !g.engine.FastAcquire(weight)) {
		err = g.engine.TryAcquire(weight)
	}
	var a Admission
	if err == nil && g.regulator != nil {
		if err = g.consult(ctx, r, 0, &a); err == nil && a.Again {
			err = ErrUnavailable
		}
	}
	if err != nil {
		g.refused(ctx, r, 0, err)
		return nil, err
	}
	if g.watcher != nil {
		p.token = g.admitted(r, 0, &a)
	}
	p.request = r
	p.owner, p.token = g.ownerOf(&a, p.token)
	return p, nil
}

// rank is the priority at which a request waits.
func (g *Gate) rank(r Request) int8 {
	if g.ignoresPriority {
		return 0
	}
	return int8(r.Priority)
}

// now reads the clock only if somebody wants to know how long callers wait.
func (g *Gate) now() time.Duration {
	if g.plainWeights > 0 {
		return 0
	}
	return clock.Now()
}

// admitted tells the watcher, and returns its token.
func (g *Gate) admitted(r Request, wait time.Duration, a *Admission) (token int64) {
	return g.watcher.Admitted(r.call(), wait, func() {
		defer g.engine.Release(r.Weight)
		g.regulator.finish(r, a, ErrNoResult)
	})
}

func (g *Gate) refused(ctx context.Context, r Request, wait time.Duration, err error) {
	if g.regulator != nil && g.regulator.Refuse != nil {
		g.regulator.Refuse(ctx, r, wait, err)
	}
	if g.watcher != nil {
		g.watcher.Refused(r.call(), wait, err)
	}
}

func checkWeight(weight int64) error {
	if weight < 1 {
		return refusal.InvalidWeight(weight)
	}
	return nil
}
