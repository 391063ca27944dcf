package bulkhead

import (
	"context"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/refusal"
)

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
	permit, err := b.AcquireN(ctx, key, weight)
	if err == nil {
		defer permit.Release()
		err = fn(ctx)
	}
	return err
}

// A request is one acquire or try.
type request struct {
	ctx        context.Context
	weight     int64
	mayWait    bool
	viaLimiter bool
}

// Inlining acquire or try would take their callers over their own budget.
//
//go:noinline
func (b *Bulkhead) acquire(ctx context.Context, key string, weight int64, p *Permit) (*Permit, error) {
	return b.admit(request{ctx, weight, true, false}, key, p)
}

//go:noinline
func (b *Bulkhead) try(key string, weight int64, p *Permit) (*Permit, error) {
	return b.admit(request{context.Background(), weight, false, false}, key, p)
}

func (b *Bulkhead) admit(c request, key string, p *Permit) (*Permit, error) {
	if b.observers != nil {
		return b.observe(c, key, p)
	}
	if err := b.take(c, key, p); err != nil {
		return nil, err
	}
	return p, nil
}

// take fills in p, or holds nothing. It drops the gates' own permits, which
// would have to live on the heap, and p returns their units by count.
func (b *Bulkhead) take(c request, key string, p *Permit) error {
	if err := b.check(c); err != nil {
		return err
	}
	part, err := b.table.pin(key)
	if err != nil {
		return err
	}
	b.calls.enter(part.index)
	switch {
	case b.total != nil:
		err = b.takeBoth(c, part.gate)
	case c.mayWait:
		_, err = part.gate.AcquireN(c.ctx, c.weight)
		err = c.atKey(err)
	default:
		_, err = part.gate.TryAcquireN(c.weight)
	}
	if err != nil {
		b.leave(part)
		return err
	}
	p.bulkhead, p.partition, p.weight = b, part, c.weight
	return nil
}

// check refuses what no partition could grant, in a gate's order. Left to the
// gates, a weight above the total would first sit out the partition's queue.
func (b *Bulkhead) check(c request) error {
	if c.weight < 1 {
		return refusal.InvalidWeight(c.weight)
	}
	if err := c.ctx.Err(); err != nil {
		return err
	}
	if b.closed.Load() {
		return permitgate.ErrClosed
	}
	if c.weight > b.heaviest {
		return refusal.TooHeavy(c.weight, b.heaviest)
	}
	if b.total != nil && !c.viaLimiter {
		return b.checkTotal(c)
	}
	return nil
}

// checkTotal refuses a call that is bound to fail at the total. It would first
// take a key's place and its partition's units, and get others refused meanwhile.
func (b *Bulkhead) checkTotal(c request) error {
	switch total := b.total.Snapshot(); {
	case c.weight <= total.Available || total.Closed:
		return nil
	case !c.mayWait:
		return permitgate.ErrUnavailable
	case total.QueueCapacity == 0:
		return permitgate.ErrQueueFull
	}
	return nil
}

// leave ends a call's use of its partition. The census goes last, so that a
// Drain never returns while a key still counts as live.
func (b *Bulkhead) leave(part *partition) {
	index := part.index
	b.table.unpin(part)
	b.calls.leave(index)
}
