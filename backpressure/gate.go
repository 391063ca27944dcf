package backpressure

import (
	"context"
	"sync/atomic"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/sched"
)

// A Gate hands permits to producers, and refills while they wait. Make one with
// [New], and do not copy it. All methods are safe from any goroutine.
//
// Waiters are served strictly in arrival order, whatever their priority, and
// nobody passes them. That is what lets small refills add up for a heavy waiter.
//
// A gate owns a goroutine only while producers wait, and a timer only while a
// refill could also add something. It needs no Close.
type Gate struct {
	// inner has the queue and all the counts. A loan is nothing but its capacity
	// above the configured one, so no second figure can disagree with it.
	inner *permitgate.Gate
	config
	watcher *observe.Watcher // nil without observers and tracking

	// lending is set before inner grows, and cleared after it has shrunk back.
	// Calls that find it clear leave mu alone. It is written under mu.
	lending markedBool
	trying  atomic.Int64 // calls in tryUnlent, which lend waits for

	mu      sched.Mutex // held to resize inner, and for the fields below
	waiting int         // calls in wait: all of inner's waiters, and any on their way in or out
	pace    *pace       // brought up to date by each settle
}

// New returns a gate, by default of capacity 100. A bad option gives an error
// that matches [permitgate.ErrInvalidConfig].
func New(opts ...Option) (*Gate, error) {
	s, err := configure(opts)
	if err != nil {
		return nil, err
	}
	inner, err := permitgate.New(s.capacity, s.inner...)
	if err != nil {
		return nil, err
	}
	g := &Gate{inner: inner, config: s.config, watcher: s.watched.Watcher}
	g.pace = &pace{interval: s.interval, left: s.interval, beat: g.refill}
	return g, nil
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
	r := permitgate.Request{Weight: weight}
	token, err := g.admit(ctx, r)
	if err != nil {
		return err
	}
	defer (*owner)(g).Finish(r, token, nil)
	return fn(ctx)
}
