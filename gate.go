package permitgate

import (
	"context"

	"github.com/permitgate/permitgate/actor"
	"github.com/permitgate/permitgate/internal/engine"
	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/internal/setting"
)

// A Gate limits how many units are in use at once. Make one with [New], and do
// not copy it.
//
// Waiters are served in arrival order, and one that does not fit is passed
// over. With equal weights that is strict FIFO. With mixed weights, a steady
// stream of light callers can starve a heavy one: see [WithMaxBypass].
//
// A release happens before, in the memory model's sense, the admission that it
// allows. A gate owns a goroutine only while callers wait, and needs no Close.
//
// A gate keeps channels, so one used in a [testing/synctest] bubble must be used
// in that bubble alone, Close included. Otherwise the runtime stops the program.
type Gate struct {
	engine    actor.Engine
	observers *observers
}

// New returns a gate with that many units, at least 1. A bad capacity or option
// gives an error that matches [ErrInvalidConfig].
func New(capacity int64, opts ...Option) (*Gate, error) {
	if err := setting.AtLeast("capacity", capacity, 1); err != nil {
		return nil, err
	}
	c := config{Config: engine.Config{Capacity: capacity, QueueCapacity: Unbounded, MaxBypass: Unbounded}}
	if err := setting.Apply(&c, opts); err != nil {
		return nil, err
	}
	g := &Gate{observers: c.observers}
	g.engine.Init(c.Config)
	return g, nil
}

// The four methods that return a permit each make it themselves, and must stay
// small enough to inline: that is what keeps it on the caller's stack.

// Acquire is [Gate.AcquireN] with a weight of 1.
func (g *Gate) Acquire(ctx context.Context) (*Permit, error) {
	return g.acquire(ctx, 1, new(Permit))
}

// AcquireN takes weight units, and waits for them if it has to. A call that
// fails returns a nil permit and holds nothing.
//
// It fails at once, for the first reason that applies, with [ErrInvalidWeight],
// the context's error (even if units are free), [ErrClosed], [ErrUnavailable]
// (on a gate resized to 0), [ErrTooHeavy] or [ErrQueueFull].
//
// A wait can also end with [ErrWaitTimeout], or by [Gate.Reset], [Gate.Resize]
// or [Gate.Close]. If the context has ended by the time a waiter wakes, it
// returns ctx.Err(), whatever woke it.
//
// Lighter callers can pass a heavy waiter without limit, unless the gate has
// [WithMaxBypass].
func (g *Gate) AcquireN(ctx context.Context, weight int64) (*Permit, error) {
	return g.acquire(ctx, weight, new(Permit))
}

// TryAcquire is [Gate.TryAcquireN] with a weight of 1.
func (g *Gate) TryAcquire() (*Permit, error) {
	return g.try(1, new(Permit))
}

// TryAcquireN is like [Gate.AcquireN], but returns [ErrUnavailable] instead of
// waiting.
func (g *Gate) TryAcquireN(weight int64) (*Permit, error) {
	return g.try(weight, new(Permit))
}

// Do is [Gate.DoN] with a weight of 1.
func (g *Gate) Do(ctx context.Context, fn func(context.Context) error) error {
	return g.DoN(ctx, 1, fn)
}

// DoN runs fn while it holds weight units, and returns its error. It releases
// them when fn returns, panics or exits its goroutine. If [Gate.AcquireN]
// fails, DoN returns that error without running fn.
func (g *Gate) DoN(ctx context.Context, weight int64, fn func(context.Context) error) error {
	permit, err := g.AcquireN(ctx, weight)
	if err != nil {
		return err
	}
	defer permit.Release()
	return fn(ctx)
}

// acquire and try serve an observed gate by calling themselves once more, with p
// marked. A wrapper around them would cost every other gate a call.

func (g *Gate) acquire(ctx context.Context, weight int64, p *Permit) (*Permit, error) {
	if g.observers != nil && !p.observed {
		return g.observe(p, weight, func() error { _, err := g.acquire(ctx, weight, p); return err })
	}
	if weight < 1 {
		return nil, refusal.InvalidWeight(weight)
	}
	p.gate, p.weight = g, weight // faster here than after the swap; a failed call hides p
	sched.Step("check context")
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !g.engine.FastAcquire(weight) {
		if err := g.engine.Acquire(ctx, weight); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (g *Gate) try(weight int64, p *Permit) (*Permit, error) {
	if g.observers != nil && !p.observed {
		return g.observe(p, weight, func() error { _, err := g.try(weight, p); return err })
	}
	if weight < 1 {
		return nil, refusal.InvalidWeight(weight)
	}
	if g.engine.FastRefuse(weight) {
		return nil, ErrUnavailable
	}
	if !g.engine.FastAcquire(weight) {
		if err := g.engine.TryAcquire(weight); err != nil {
			return nil, err
		}
	}
	p.gate, p.weight = g, weight
	return p, nil
}
