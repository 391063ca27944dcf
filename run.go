package permitgate

import (
	"context"

	"github.com/permitgate/permitgate/internal/setting"
)

var errNoLimiter = setting.Invalid("the limiter is nil")

// Run calls fn once l has admitted the request, and returns fn's error, which l
// may learn from. It releases when fn returns, panics or exits its goroutine. If
// l refuses, Run returns that error without calling fn.
//
// fn must use the context that it is given, as some limiters cancel their work.
func Run(ctx context.Context, l Limiter, r Request, fn func(context.Context) error) error {
	switch l := l.(type) {
	case nil:
		return errNoLimiter
	case *Gate: // the same, in half the time that a grant takes
		r.Weight = r.units()
		if l.plain(r.Weight) {
			return l.do(ctx, r.Weight, r.Priority, fn)
		}
		return l.doInFull(ctx, &r, fn)
	}
	grant, err := l.Enter(ctx, r)
	if err != nil {
		return err
	}
	if gate, ok := grant.Owner.(*gateOwner); ok { // a direct call saves a tenth, and a gate needs no result
		defer (*Gate)(gate).finish(&grant.Request, grant.Token)
		return fn(grant.contextOr(ctx))
	}
	result := ErrNoResult
	defer func() { grant.Finish(result) }()
	result = fn(grant.contextOr(ctx))
	return result
}

// Acquire is like [Run], for work that outlives a function call. Do the work
// under the context that it returns, which may end when the permit is released.
// A call that fails returns ctx and a nil permit, and holds nothing.
func Acquire(ctx context.Context, l Limiter, r Request) (context.Context, *Permit, error) {
	return acquire(ctx, l, &r, new(Permit)) // small enough to inline, which keeps the permit on the caller's stack
}

func acquire(ctx context.Context, l Limiter, r *Request, p *Permit) (context.Context, *Permit, error) {
	switch l := l.(type) {
	case nil:
		return ctx, nil, errNoLimiter
	case *Gate:
		if weight := r.units(); l.plain(weight) { // then the release needs no more than these two
			p.gate, p.request.Weight = l, weight
			if err := l.takePlain(ctx, weight, r.Priority); err != nil {
				return ctx, nil, err
			}
			return ctx, p, nil
		}
	}
	grant, err := l.Enter(ctx, *r)
	if err != nil {
		return ctx, nil, err
	}
	grant.MoveTo(p)
	return grant.contextOr(ctx), p, nil
}
