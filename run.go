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
		if r.Weight == 0 {
			r.Weight = 1
		}
		if l.plain(r.Weight) {
			return l.do(ctx, r.Weight, r.Priority, fn)
		}
		return l.doInFull(ctx, r, fn)
	}
	grant, err := l.Enter(ctx, r)
	if err != nil {
		return err
	}
	ctx = grant.contextOr(ctx)
	if grant.Owner == nil {
		return fn(ctx)
	}
	// Field by field, since each copy of a whole grant stalls the processor.
	owner, request, token, result := grant.Owner, grant.Request, grant.Token, ErrNoResult
	defer func() { owner.Finish(request, token, result) }()
	result = fn(ctx)
	return result
}

// Acquire is like [Run], for work that outlives a function call. Do the work
// under the context that it returns, which may end when the permit is released.
// A call that fails returns ctx and a nil permit, and holds nothing.
func Acquire(ctx context.Context, l Limiter, r Request) (context.Context, *Permit, error) {
	return acquire(ctx, l, r, new(Permit)) // small enough to inline, which keeps the permit on the caller's stack
}

func acquire(ctx context.Context, l Limiter, r Request, p *Permit) (context.Context, *Permit, error) {
	if l == nil {
		return ctx, nil, errNoLimiter
	}
	grant, err := l.Enter(ctx, r)
	if err != nil {
		return ctx, nil, err
	}
	grant.MoveTo(p)
	return grant.contextOr(ctx), p, nil
}
