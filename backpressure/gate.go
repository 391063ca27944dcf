package backpressure

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/refusal"
)

// A Gate hands permits to producers, and refills while they wait. Make one with
// [New], and do not copy it. All methods are safe from any goroutine.
//
// Waiters are served strictly in arrival order, and nobody passes them. That is
// what lets small refills add up for a heavy waiter.
//
// A gate owns a goroutine and a timer only while producers wait, and needs no
// Close.
type Gate struct {
	// inner has the queue and all the counts. A loan is nothing but its capacity
	// above the configured one, so no second figure can disagree with it.
	inner *permitgate.Gate
	config

	// lending is set before inner grows, and cleared after it has shrunk back.
	// Calls that find it clear leave mu alone. It is written under mu.
	lending atomic.Bool

	mu        sync.Mutex    // held to resize inner, and for the fields below
	waiting   int           // calls in wait: all of inner's waiters, and any on their way in or out
	timer     *time.Timer   // runs exactly while waiting > 0
	due       time.Time     // the next refill, while the timer runs
	remaining time.Duration // until the next refill, while it does not
}

// New returns a gate, by default of capacity 100. A bad option gives an error
// that matches [permitgate.ErrInvalidConfig].
func New(opts ...Option) (*Gate, error) {
	c, innerOptions, err := configure(opts)
	if err != nil {
		return nil, err
	}
	inner, err := permitgate.New(c.capacity, innerOptions...)
	if err != nil {
		return nil, err
	}
	return &Gate{inner: inner, config: c, remaining: c.interval}, nil
}

// As in the root package, each method that returns a permit makes it, and must
// stay small enough to inline, so that the permit stays on the caller's stack.

// Acquire is [Gate.AcquireN] with a weight of 1.
func (g *Gate) Acquire(ctx context.Context) (*Permit, error) {
	return g.acquire(ctx, 1, new(Permit))
}

// AcquireN takes weight units, and waits for a release or a refill if it has
// to. It fails as [permitgate.Gate.AcquireN] does, and then holds nothing. The
// weight is checked against the configured capacity, whatever is lent.
func (g *Gate) AcquireN(ctx context.Context, weight int64) (*Permit, error) {
	return g.acquire(ctx, weight, new(Permit))
}

// TryAcquire is [Gate.TryAcquireN] with a weight of 1.
func (g *Gate) TryAcquire() (*Permit, error) {
	return g.try(1, new(Permit))
}

// TryAcquireN is like [Gate.AcquireN], but returns [permitgate.ErrUnavailable]
// instead of waiting. So it never causes a refill, and never gets lent units.
func (g *Gate) TryAcquireN(weight int64) (*Permit, error) {
	return g.try(weight, new(Permit))
}

// Do is [Gate.DoN] with a weight of 1.
func (g *Gate) Do(ctx context.Context, fn func(context.Context) error) error {
	return g.DoN(ctx, 1, fn)
}

// DoN calls fn with weight units held, and releases them however fn ends. It
// returns fn's error, or that of [Gate.AcquireN] without calling fn.
func (g *Gate) DoN(ctx context.Context, weight int64, fn func(context.Context) error) error {
	permit, err := g.AcquireN(ctx, weight)
	if err != nil {
		return err
	}
	defer permit.Release()
	return fn(ctx)
}

func (g *Gate) acquire(ctx context.Context, weight int64, p *Permit) (*Permit, error) {
	start := g.now()
	err := ctx.Err()
	if err == nil || weight < 1 { // an invalid weight outranks an ended context
		err = g.take(weight)
		if errors.Is(err, permitgate.ErrUnavailable) {
			err = g.wait(ctx, weight)
		}
	}
	return g.conclude(p, weight, start, err)
}

func (g *Gate) try(weight int64, p *Permit) (*Permit, error) {
	start := g.now()
	return g.conclude(p, weight, start, g.take(weight))
}

// take admits a newcomer within the configured capacity, or refuses it. Here
// and in wait inner's permit is dropped, since holding on to it would cost an
// allocation: give returns the units bare.
func (g *Gate) take(weight int64) error {
	if weight > g.capacity {
		if g.inner.Snapshot().Closed {
			return permitgate.ErrClosed
		}
		return refusal.TooHeavy(weight, g.capacity)
	}
	if !g.lending.Load() {
		if _, err := g.inner.TryAcquireN(weight); err != nil || !g.lending.Load() {
			return err
		}
		// A refill came in between, so these may be units lent for the waiters.
		g.inner.Release(weight)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	// During a loan either producers wait or every unit is held. To try anyway
	// could catch a lent unit between its release and its taking back.
	if s := g.settle(); s.Capacity > g.capacity && !s.Closed && weight >= 1 {
		return permitgate.ErrUnavailable
	}
	_, err := g.inner.TryAcquireN(weight)
	return err
}

// wait queues a producer. It is counted before it joins the queue and until
// after it has left, so nobody is ever queued without the timer running.
func (g *Gate) wait(ctx context.Context, weight int64) error {
	g.arrive()
	defer g.depart()
	_, err := g.inner.AcquireN(ctx, weight)
	return err
}

// give returns units. It reads lending afterwards: read before, it could miss a
// refill that came in between, and leave the loan out for good.
func (g *Gate) give(weight int64) {
	g.inner.Release(weight)
	if g.lending.Load() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.settle()
	}
}
