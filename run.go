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
	if l == nil {
		return errNoLimiter
	}
	grant, err := l.Enter(ctx, r)
	if err != nil {
		return err
	}
	if grant.Context != nil {
		ctx = grant.Context
	}
	result := ErrNoResult
	defer func() { grant.Finish(result) }()
	result = fn(ctx)
	return result
}

// Acquire is like [Run], for work that outlives a function call. Do the work
// under the context that it returns, which may end when the permit is released.
// A call that fails returns ctx and a nil permit, and holds nothing.
func Acquire(ctx context.Context, l Limiter, r Request) (context.Context, *Permit, error) {
	if l == nil {
		return ctx, nil, errNoLimiter
	}
	grant, err := l.Enter(ctx, r)
	if err != nil {
		return ctx, nil, err
	}
	if grant.Context != nil {
		ctx = grant.Context
	}
	owner, _ := grant.Owner.(*gateOwner)
	return ctx, &Permit{gate: (*Gate)(owner), grant: grant}, nil
}
