package backpressure

import (
	"context"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/setting"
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
	gate              *permitgate.Gate // refills and loans are rules of its queue
	capacity, ceiling int64
}

// A Permit is the right to some of a gate's units. A producer can pass it on to
// the consumer that is to release it.
type Permit = permitgate.Permit

// New returns a gate, by default of capacity 100. A bad option gives an error
// that matches [permitgate.ErrInvalidConfig].
func New(opts ...Option) (*Gate, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	gate, err := permitgate.New(c.Capacity, setting.Whole[permitgate.Option](c.Gate))
	if err != nil {
		return nil, err
	}
	return &Gate{gate: gate, capacity: c.Capacity, ceiling: c.ceiling}, nil
}

// The four methods that return a permit must inline, to keep it on the caller's stack.
// They are within the compiler's budget only with named results.

// Acquire is [Gate.AcquireN] with a weight of 1.
func (g *Gate) Acquire(ctx context.Context) (p *Permit, err error) {
	p, err = g.gate.Acquire(ctx)
	return
}

// AcquireN takes weight units, and waits for a release or a refill if it has
// to. It fails as [permitgate.Gate.AcquireN] does, and then holds nothing. The
// weight is checked against the configured capacity, whatever is lent.
func (g *Gate) AcquireN(ctx context.Context, weight int64) (p *Permit, err error) {
	p, err = g.gate.AcquireN(ctx, weight)
	return
}

// TryAcquire is [Gate.TryAcquireN] with a weight of 1.
func (g *Gate) TryAcquire() (p *Permit, err error) {
	p, err = g.gate.TryAcquire()
	return
}

// TryAcquireN is like [Gate.AcquireN], but returns [permitgate.ErrUnavailable]
// instead of waiting. So it never causes a refill, and never gets lent units.
func (g *Gate) TryAcquireN(weight int64) (p *Permit, err error) {
	p, err = g.gate.TryAcquireN(weight)
	return
}

// Do is [Gate.DoN] with a weight of 1.
func (g *Gate) Do(ctx context.Context, fn func(context.Context) error) error {
	return g.gate.Do(ctx, fn)
}

// DoN calls fn with weight units held, and releases them however fn ends. It
// returns fn's error, or that of [Gate.AcquireN] without calling fn.
func (g *Gate) DoN(ctx context.Context, weight int64, fn func(context.Context) error) error {
	return g.gate.DoN(ctx, weight, fn)
}

// Enter makes a gate a [permitgate.Limiter]. It is [Gate.AcquireN]. Observers get
// the request's key and priority, which the gate itself ignores.
func (g *Gate) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	return g.gate.Enter(ctx, r)
}

// Screen makes a gate a [permitgate.Screener].
func (g *Gate) Screen(r permitgate.Request) error { return g.gate.Screen(r) }

// Listen is like [permitgate.Gate.Listen].
func (g *Gate) Listen(hear func(permitgate.CallEvent)) (stop func()) { return g.gate.Listen(hear) }

// Reset fails every waiter as [permitgate.Gate.Reset] does, and takes back the
// lent units that are not held. [permitgate.WithAvailable] counts against the
// configured capacity; the units that it withholds return with later refills.
func (g *Gate) Reset(opts ...permitgate.ResetOption) error { return g.gate.Reset(opts...) }

// Close fails the waiters and all later acquires with [permitgate.ErrClosed].
// Holders release as usual. It can be repeated, and is never required.
func (g *Gate) Close() { g.gate.Close() }

// Drain returns nil as soon as nothing is held and nobody waits, or else the
// context's error. It causes no refill and does not stop admissions, so a
// graceful shutdown is [Gate.Close] and then Drain.
func (g *Gate) Drain(ctx context.Context) error { return g.gate.Drain(ctx) }
