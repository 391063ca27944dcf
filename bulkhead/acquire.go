package bulkhead

import (
	"context"

	"github.com/permitgate/permitgate"
)

// A Permit is the right to use some of a key's units.
type Permit = permitgate.Permit

// The four methods that return a permit each make it themselves, and must stay
// small enough to inline: that is what keeps it on the caller's stack.

// Acquire is [Bulkhead.AcquireN] with a weight of 1.
func (b *Bulkhead) Acquire(ctx context.Context, key string) (*Permit, error) {
	return b.acquire(ctx, key, 1, new(Permit))
}

// AcquireN takes weight units from the key's partition and then from the total,
// and waits for them if it has to. A call that fails returns a nil permit and
// holds nothing.
//
// It fails as [permitgate.Gate.AcquireN] does, or with [ErrTooManyKeys]. A
// weight above the capacity or the total gets [permitgate.ErrTooHeavy] at once.
//
// If the call is refused for load, times out or is shed at its key's own limit,
// the error also matches [permitgate.ErrKeyLimit], whatever the state of the total.
// An error from the total does not.
func (b *Bulkhead) AcquireN(ctx context.Context, key string, weight int64) (*Permit, error) {
	return b.acquire(ctx, key, weight, new(Permit))
}

// TryAcquire is [Bulkhead.TryAcquireN] with a weight of 1.
func (b *Bulkhead) TryAcquire(key string) (*Permit, error) {
	return b.try(key, 1, new(Permit))
}

// TryAcquireN is like [Bulkhead.AcquireN], but returns
// [permitgate.ErrUnavailable] instead of waiting.
func (b *Bulkhead) TryAcquireN(key string, weight int64) (*Permit, error) {
	return b.try(key, weight, new(Permit))
}

// Do is [Bulkhead.DoN] with a weight of 1.
func (b *Bulkhead) Do(ctx context.Context, key string, fn func(context.Context) error) error {
	return b.DoN(ctx, key, 1, fn)
}

// DoN runs fn while it holds weight units for the key, and returns its error.
// It releases them when fn returns, panics or exits its goroutine. If
// [Bulkhead.AcquireN] fails, DoN returns that error without running fn.
func (b *Bulkhead) DoN(ctx context.Context, key string, weight int64, fn func(context.Context) error) error {
	priority := b.watchedPriority(ctx, permitgate.PriorityNormal)
	part, token, err := b.admit(ctx, key, nil, request{weight: weight, priority: int8(priority), mayWait: true})
	if err != nil {
		return err
	}
	defer part.Finish(permitgate.Request{Weight: weight, Key: key, Priority: priority}, token, nil)
	return fn(ctx)
}

// Inlining acquire or try would take their callers over their own budget.
//
//go:noinline
func (b *Bulkhead) acquire(ctx context.Context, key string, weight int64, p *Permit) (*Permit, error) {
	return b.fill(ctx, key, request{weight: weight, mayWait: true}, p)
}

//go:noinline
func (b *Bulkhead) try(key string, weight int64, p *Permit) (*Permit, error) {
	return b.fill(context.Background(), key, request{weight: weight}, p)
}

func (b *Bulkhead) fill(ctx context.Context, key string, r request, p *Permit) (*Permit, error) {
	r.priority = int8(b.watchedPriority(ctx, permitgate.PriorityNormal))
	part, token, err := b.admit(ctx, key, nil, r)
	if err != nil {
		return nil, err
	}
	grant := permitgate.Grant{Owner: part, Request: permitgate.Request{Weight: r.weight, Key: key, Priority: permitgate.Priority(r.priority)}, Token: token}
	grant.MoveTo(p)
	return p, nil
}
