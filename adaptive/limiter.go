package adaptive

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
)

// A Limiter is a gate whose capacity tunes itself. Make one with [New], and do not
// copy it. It has no goroutine or timer unless callers wait, and needs no Close.
type Limiter struct {
	// The gate has no watcher, since the limiter may refuse a caller that the gate
	// has admitted. Units go back to it by Gate.Release.
	gate       *permitgate.Gate
	watcher    *observe.Watcher // nil without observers and tracking
	isOverload func(error) bool
	sizesQueue bool // the user set no queue capacity

	// Written under mu, and read without it.
	verdict  atomic.Pointer[verdict]
	typical  atomic.Duration // of a success; 0 until there is one
	busy     atomic.Bool     // time every call
	oversize atomic.Bool     // some waiter is heavier than the limit

	jammed atomic.Bool // a waiter has given up since the last success
	dice   atomic.Uint32

	mu         sync.Mutex // held over every resize, so that they land in order
	controller controller
	heavy      heavyWaiters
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
		watcher: c.gate.Watcher, isOverload: c.isOverload, sizesQueue: c.gate.QueueCapacity == followsLimit,
		controller: newController(c.least, c.most, c.first),
	}
	l.verdict.Store(new(l.controller.verdict))
	l.busy.Store(true)
	if l.sizesQueue {
		c.gate.QueueCapacity = l.queue.capacity(c.first)
	}
	gateOpts := []permitgate.Option{
		permitgate.WithShedding(), permitgate.WithQueueCapacity(c.gate.QueueCapacity),
		permitgate.WithMaxWeight(c.most), permitgate.WithMaxBypass(0),
	}
	if c.gate.MaxWait > 0 {
		gateOpts = append(gateOpts, permitgate.WithMaxWait(c.gate.MaxWait))
	}
	if l.gate, err = permitgate.New(c.first, gateOpts...); err != nil {
		return nil, err
	}
	return l, nil
}

// Do is [Limiter.DoN] with a weight of 1.
func (l *Limiter) Do(ctx context.Context, fn func(context.Context) error) error {
	return l.DoN(ctx, 1, fn)
}

// DoN runs fn while it holds weight units, at least 1, and learns from its
// duration and its error, which it returns. It releases the units when fn returns,
// panics or exits its goroutine. It fails as [Limiter.Enter] does.
func (l *Limiter) DoN(ctx context.Context, weight int64, fn func(context.Context) error) error {
	r := permitgate.Request{Weight: weight}
	token, timed, err := l.enter(ctx, r)
	if err != nil {
		return err
	}
	result := permitgate.ErrNoResult
	defer func() { l.finish(r, token, timed, result) }()
	result = fn(ctx)
	return result
}

// Enter makes the limiter a [permitgate.Limiter]. It fails as a gate with
// [permitgate.WithShedding] does. It also gives [permitgate.ErrShed] to a waiter
// whose turn comes too close to its deadline.
//
// A caller heavier than the limit waits until it can run alone. Only one above
// [WithMaxLimit] gets [permitgate.ErrTooHeavy].
func (l *Limiter) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	r.Weight = cmp.Or(r.Weight, 1)
	token, timed, err := l.enter(ctx, r)
	switch {
	case err != nil:
		return permitgate.Grant{}, err
	case timed:
		return permitgate.Grant{Owner: (*timedOwner)(l), Request: r, Token: token}, nil
	}
	return permitgate.Grant{Owner: (*untimedOwner)(l), Request: r, Token: token}, nil
}

// Screen makes the limiter a [permitgate.Screener].
func (l *Limiter) Screen(r permitgate.Request) error {
	r.Weight = cmp.Or(r.Weight, 1)
	atBest := r
	if r.Weight > l.verdict.Load().limit {
		atBest = promoted(r)
	}
	err := l.gate.Screen(atBest)
	if err != nil && l.watcher != nil {
		l.watcher.Refused(call(r), 0, err)
	}
	return err
}

// enter takes the units. For a call that is timed or watched, the token is the
// time of its admission.
func (l *Limiter) enter(ctx context.Context, r permitgate.Request) (token int64, timed bool, err error) {
	var waited time.Duration
	if ctx.Err() != nil || !l.try(r.Weight, r.Priority) {
		waited, err = l.wait(ctx, r)
		timed = true
	}
	if err != nil {
		if l.watcher != nil {
			l.watcher.Refused(call(r), waited, err)
		}
		return 0, false, err
	}
	timed = timed || l.busy.Load() || l.chosen()
	if l.watcher != nil {
		token = l.watcher.Admitted(call(r), waited, func() { l.release(r.Weight) })
	} else if timed {
		token = int64(observe.Clock())
	}
	if l.typical.Load() >= worthAYield {
		runtime.Gosched()
	}
	return token, timed, nil
}

// Work that only computes never has more calls in flight than there are processors.
// Its queue is in Go's scheduler, ahead of the limiter, which would see no load.
// Yielding once lets those goroutines come in and be counted.
const worthAYield = 200 * time.Microsecond

// try asks at normal priority, so it must not take a lower one past its equals.
func (l *Limiter) try(weight int64, priority permitgate.Priority) bool {
	if priority < permitgate.PriorityNormal && l.gate.Pending() > 0 {
		return false
	}
	_, err := l.gate.TryAcquireN(weight)
	return err == nil
}

// chosen picks one call in eight, which is all that a limiter times unless it is busy.
// Steps of the golden ratio fall in with no pattern of the caller's, and unlike
// random numbers they let a test repeat.
func (l *Limiter) chosen() bool { return l.dice.Add(0x9e3779b9) < 1<<32/8 }

func (l *Limiter) finish(r permitgate.Request, token int64, timed bool, result error) {
	if l.watcher != nil {
		defer l.watcher.Released(call(r), token)
	}
	defer l.release(r.Weight) // the user's test may panic
	if timed {
		l.learn(r.Weight, observe.Clock()-time.Duration(token), result)
	}
}

func (l *Limiter) release(weight int64) {
	l.gate.Release(weight)
	l.refit()
}

func call(r permitgate.Request) observe.Call {
	return observe.Call{Weight: r.Weight, Key: r.Key, Priority: int8(r.Priority)}
}

// A grant's token has no bit to spare, so its owner says whether it is timed.
type (
	timedOwner   Limiter
	untimedOwner Limiter
)

func (o *timedOwner) Finish(r permitgate.Request, token int64, result error) {
	(*Limiter)(o).finish(r, token, true, result)
}

func (o *untimedOwner) Finish(r permitgate.Request, token int64, result error) {
	(*Limiter)(o).finish(r, token, false, result)
}
