package permitgate

import (
	"cmp"
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate/actor"
	"github.com/permitgate/permitgate/internal/observe"
)

// A Gate limits how many units are in use at once. Make one with [New], and do
// not copy it.
//
// Waiters are served by [Priority] and then in arrival order, and one that does
// not fit is passed over. With one priority and equal weights that is strict
// FIFO. So that a heavy waiter is served in the end, the gate now and then holds
// lighter callers back while units gather for it, for a sixteenth of the time at
// most. Only [Gate.Enter] takes a priority. The other methods ask at that of [Begin], if
// their context has one, and otherwise at [PriorityNormal].
//
// A release happens before, in the memory model's sense, the admission that it
// allows. A gate owns a goroutine only while callers wait, and needs no Close.
//
// A gate keeps channels, so one used in a [testing/synctest] bubble must be used
// in that bubble alone, Close included. Otherwise the runtime stops the program.
type Gate struct {
	maxWeight int64            // math.MaxInt64 without WithMaxWeight
	watcher   *observe.Watcher // nil without observers and tracking
	maxWait   time.Duration
	regulator *Regulator // nil without WithRegulator

	// plainWeights is maxWeight, or 0 with a watcher, a regulator or a listener. One comparison
	// thus tells that a call has nothing to do but take its units.
	plainWeights atomic.Int64
	tap          *observe.Tap

	engine actor.Engine // last, so that its first word shares a cache line with the above
}

// New returns a gate with that many units, at least 1. A bad capacity or option
// gives an error that matches [ErrInvalidConfig].
func New(capacity int64, opts ...Option) (*Gate, error) {
	c, err := configure(capacity, opts)
	if err != nil {
		return nil, err
	}
	g := &Gate{maxWeight: cmp.Or(c.MaxWeight, math.MaxInt64), maxWait: c.MaxWait, watcher: c.Watcher, regulator: c.regulator}
	if turns, ok := c.Usher.(*turnTaker); ok {
		turns.joinTo(g)
	}
	g.tap = c.Tap
	g.choosePath()
	g.engine.Init(c.Gate)
	return g, nil
}

// The four methods that return a permit each make it themselves, and must stay
// small enough to inline: that is what keeps it on the caller's stack. Named results
// cost less of the compiler's budget, which leaves room for backpressure's to inline too.

// Acquire is [Gate.AcquireN] with a weight of 1.
func (g *Gate) Acquire(ctx context.Context) (p *Permit, err error) {
	p, err = g.acquire(ctx, 1, new(Permit))
	return
}

// AcquireN takes weight units, and waits for them if it has to. A call that
// fails returns a nil permit and holds nothing.
//
// It fails at once, for the first reason that applies, with [ErrInvalidWeight],
// the context's error (even if units are free), [ErrClosed], [ErrUnavailable]
// (on a gate resized to 0), [ErrTooHeavy] or [ErrQueueFull].
//
// A wait can also end with [ErrWaitTimeout], with [ErrQueueFull] if a higher
// priority takes its place, or by [Gate.Reset], [Gate.Resize] or [Gate.Close]. If
// the context has ended by the time a waiter wakes, it returns ctx.Err(),
// whatever woke it.
func (g *Gate) AcquireN(ctx context.Context, weight int64) (p *Permit, err error) {
	p, err = g.acquire(ctx, weight, new(Permit))
	return
}

// TryAcquire is [Gate.TryAcquireN] with a weight of 1.
func (g *Gate) TryAcquire() (p *Permit, err error) {
	p, err = g.try(1, new(Permit))
	return
}

// TryAcquireN is like [Gate.AcquireN], but returns [ErrUnavailable] instead of
// waiting.
func (g *Gate) TryAcquireN(weight int64) (p *Permit, err error) {
	p, err = g.try(weight, new(Permit))
	return
}

// Do is [Gate.DoN] with a weight of 1.
func (g *Gate) Do(ctx context.Context, fn func(context.Context) error) error {
	return g.do(ctx, 1, 0, fn)
}

// DoN runs fn while it holds weight units, and returns its error. It releases
// them when fn returns, panics or exits its goroutine. If [Gate.AcquireN]
// fails, DoN returns that error without running fn.
func (g *Gate) DoN(ctx context.Context, weight int64, fn func(context.Context) error) error {
	return g.do(ctx, weight, 0, fn)
}

// Enter makes a gate a [Limiter]. It is [Gate.AcquireN] at the request's
// priority. Observers get the key, which the gate itself ignores without [WithFairShare].
func (g *Gate) Enter(ctx context.Context, r Request) (grant Grant, err error) {
	// The grant is filled in before the units are taken. The swap that takes them waits
	// for these stores, so the caller's copy of the grant does not have to.
	grant.Owner = (*gateOwner)(g)
	grant.Request.setWeighed(&r)
	if weight := grant.Request.Weight; g.plain(weight) {
		err = g.takePlain(ctx, weight, r.Priority)
	} else {
		err = g.enterInFull(ctx, &grant)
	}
	if err != nil {
		return Grant{}, err
	}
	return grant, nil
}

// Screen makes a gate a [Screener].
func (g *Gate) Screen(r Request) error {
	r = r.weighed()
	err := checkWeight(r.Weight)
	if err == nil {
		err = g.engine.Screen(r.Weight, int8(r.Priority))
	}
	if usher := g.engine.Usher(); err == nil && usher != nil {
		err = usher.Screen(r.caller())
	}
	if err != nil {
		g.refused(context.Background(), &r, 0, err)
	}
	return err
}
