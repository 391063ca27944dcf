package permitgate

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/permitgate/permitgate/internal/clock"
)

// Chain returns a limiter that takes each of the limiters in order, and releases them
// in reverse. Put the narrowest first, such as a limit for each tenant before one for
// the whole service: a caller keeps the units of the earlier ones while it waits for a
// later one. Chains that share limiters must list them in the same order.
//
// A refusal holds nothing, and the earlier limiters get [ErrNoResult] for it. The
// work's result reaches them all, any of them can cancel the work, and [Permit.Shrink]
// shrinks them all. The chain is a [Learner] if any of them is, and a [Screener] that
// refuses what any of them would at this instant. Its max wait is the sum of theirs.
//
// A chain of no limiters admits everything. One with a nil limiter refuses every call
// with [ErrInvalidConfig].
func Chain(limiters ...Limiter) Limiter {
	switch {
	case slices.Contains(limiters, nil):
		return constant{errNoLimiter}
	case len(limiters) == 0:
		return constant{}
	case len(limiters) == 1:
		return limiters[0]
	}
	return &pair{limiters[0], Chain(limiters[1:]...)}
}

// A constant limiter refuses with its error, or admits if that is nil.
type constant struct{ err error }

func (c constant) Enter(context.Context, Request) (Grant, error) { return Grant{}, c.err }

// A pair is a limiter and the rest of its chain.
type pair struct{ first, rest Limiter }

func (p *pair) Enter(ctx context.Context, r Request) (grant Grant, err error) {
	first, err := p.first.Enter(ctx, r)
	if err != nil {
		return Grant{}, err
	}
	defer first.Finish(ErrNoResult) // on a refusal or a panic; otherwise it has moved

	inner := first.contextOr(ctx)
	rest, err := p.rest.Enter(inner, r)
	if err != nil {
		if err == inner.Err() && ctx.Err() == nil {
			// The first limiter ended the wait. The context's bare error would say
			// that the caller had left.
			err = fmt.Errorf("%w: %w", ErrUnavailable, context.Cause(inner))
		}
		return Grant{}, err
	}
	both := sparePairOwners.Get().(*pairOwner)
	first.MoveTo(&both.first)
	rest.MoveTo(&both.rest)
	grant.Context, grant.Owner = rest.contextOr(first.Context), both
	grant.Request.setWeighed(&r)
	return grant, nil
}

func (p *pair) Unwrap() []Limiter { return []Limiter{p.first, p.rest} }

func (p *pair) Learns() bool { return learns(p.first) || learns(p.rest) }

func learns(l Limiter) bool {
	learner, ok := l.(Learner)
	return ok && learner.Learns()
}

func (p *pair) MaxWait() time.Duration { return clock.After(maxWait(p.first), maxWait(p.rest)) }

func maxWait(l Limiter) time.Duration {
	if bounded, ok := l.(interface{ MaxWait() time.Duration }); ok {
		return bounded.MaxWait()
	}
	return 0
}

func (p *pair) Screen(r Request) error {
	for _, l := range [...]Limiter{p.first, p.rest} {
		if screener, ok := l.(Screener); ok {
			if err := screener.Screen(r); err != nil {
				return err
			}
		}
	}
	return nil
}

// A pairOwner is what one call holds of a pair. Finish recycles it, since an [Owner] is
// finished once, and is not shrunk during or after that.
type pairOwner struct{ first, rest Permit }

var sparePairOwners = sync.Pool{New: func() any { return new(pairOwner) }}

func (o *pairOwner) Finish(_ Request, _ int64, result error) {
	o.finishBoth(result)
	*o = pairOwner{}
	sparePairOwners.Put(o)
}

func (o *pairOwner) finishBoth(result error) {
	defer o.first.Finish(result) // an observer of the rest may panic
	o.rest.Finish(result)
}

func (o *pairOwner) Shrink(weight int64) {
	o.rest.Shrink(weight)
	o.first.Shrink(weight)
}
