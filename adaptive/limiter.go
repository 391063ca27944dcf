package adaptive

import (
	"context"
	"sync"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/setting"
)

// A Limiter is a gate whose capacity tunes itself. Make one with [New], and do not
// copy it. It has no goroutine or timer unless callers wait, and needs no Close.
type Limiter struct {
	gate       *permitgate.Gate // the limiter is its regulator
	isOverload func(error) bool
	sizesQueue bool // the user set no queue capacity

	// Written under mu, and read without it.
	verdict atomic.Pointer[verdict]
	typical atomic.Duration // of a success; 0 until there is one
	busy    atomic.Bool     // time every call

	jammed atomic.Bool // a waiter has given up since the last success
	dice   atomic.Uint32

	mu         sync.Mutex // held over every resize, so that they land in order
	controller controller
	queue      queueSizer
	calm       float64 // rounds since half of the limit was in use
}

// New returns a limiter. A bad option gives an error that matches
// [permitgate.ErrInvalidConfig].
func New(opts ...Option) (*Limiter, error) {
	c, err := configure(opts)
	if err != nil {
		return nil, err
	}
	l := &Limiter{
		isOverload: c.isOverload, sizesQueue: !c.QueueGiven,
		controller: newController(c.least, c.most, c.first),
	}
	l.verdict.Store(new(l.controller.verdict))
	l.busy.Store(true)
	if l.sizesQueue {
		c.QueueCapacity, c.QueueGiven = l.queue.capacity(c.first), true
	}
	c.Capacity, c.MaxWeight, c.Shedding, c.RunsAlone = c.first, c.most, true, true
	regulator := permitgate.Regulator{Admit: l.admit, Refuse: l.refuse, Finish: l.finish}
	if l.gate, err = permitgate.New(c.first, setting.Whole[permitgate.Option](c.Gate), permitgate.WithRegulator(regulator)); err != nil {
		return nil, err
	}
	return l, nil
}

// Do is [Limiter.DoN] with a weight of 1.
func (l *Limiter) Do(ctx context.Context, fn func(context.Context) error) error {
	return l.gate.Do(ctx, fn)
}

// DoN runs fn while it holds weight units, at least 1, and learns from its
// duration and its error, which it returns. It releases the units when fn returns,
// panics or exits its goroutine. It fails as [Limiter.Enter] does.
func (l *Limiter) DoN(ctx context.Context, weight int64, fn func(context.Context) error) error {
	return l.gate.DoN(ctx, weight, fn)
}

// Enter makes the limiter a [permitgate.Limiter]. It fails as a gate with
// [permitgate.WithShedding] does. It also gives [permitgate.ErrShed] to a waiter
// whose turn comes too close to its deadline.
//
// A caller heavier than the limit waits until it can run alone. Only one above
// [WithMaxLimit] gets [permitgate.ErrTooHeavy].
func (l *Limiter) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	return l.gate.Enter(ctx, r)
}

// Screen makes the limiter a [permitgate.Screener].
func (l *Limiter) Screen(r permitgate.Request) error { return l.gate.Screen(r) }
