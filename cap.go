package permitgate

import (
	"context"
	"strconv"
	"strings"

	"github.com/permitgate/permitgate/fastpath"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/refusal"
)

// DefaultCap is the capacity that [ParseCap] gives blank text.
const DefaultCap = 256

// A Cap counts outstanding work, such as prepared transactions, and refuses
// what would exceed its capacity. It never queues, since work that waits while
// it holds locks turns a short overload into a long one. Make one with [NewCap]
// or [ParseCap], and do not copy it.
type Cap struct {
	outstanding fastpath.Word // never sealed
	capacity    int64
	overload    error
	tap         observe.Tap
}

// NewCap returns a cap with that many slots. A capacity below 1 gives a
// [*LimitError].
func NewCap(capacity int64) (*Cap, error) {
	if capacity < 1 {
		return nil, &LimitError{Capacity: capacity}
	}
	return &Cap{capacity: capacity, overload: &LimitError{Capacity: capacity, Outstanding: capacity}}, nil
}

// ParseCap returns a cap for a value from an environment variable, a flag or a
// file: a positive decimal integer, with white space around it ignored. Blank
// text gives [DefaultCap]. Anything else gives a [*LimitError] that quotes it.
func ParseCap(text string) (*Cap, error) {
	digits := strings.TrimSpace(text)
	if digits == "" {
		return NewCap(DefaultCap)
	}
	capacity, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return nil, &LimitError{Input: text}
	}
	if capacity < 1 {
		return nil, &LimitError{Capacity: capacity, Input: text}
	}
	return NewCap(capacity)
}

// Admit takes a slot, or returns a [*LimitError] if all are taken.
func (c *Cap) Admit() error { return c.take(1) }

func (c *Cap) take(slots int64) error {
	for lost := false; ; lost = true {
		n := c.outstanding.Load()
		if slots > c.capacity-n {
			return c.overload
		}
		if c.outstanding.CompareAndSwap(n, n+slots) {
			return nil
		}
		if !lost {
			fastpath.BackOff()
		}
	}
}

// Release returns a slot, and does nothing if none is taken.
//
// A cap does not know who holds its slots, so a second Release for one Admit
// frees someone else's. To rule that out use [Cap.Do], or a [Gate] with a queue
// capacity of 0, whose permits release only once.
func (c *Cap) Release() { c.give(1) }

func (c *Cap) give(slots int64) {
	for lost := false; ; lost = true {
		n := c.outstanding.Load()
		if n == 0 || c.outstanding.CompareAndSwap(n, max(0, n-slots)) {
			return
		}
		if !lost {
			fastpath.BackOff()
		}
	}
}

// Do runs fn while it holds a slot, and returns its error. It releases the slot
// when fn returns, panics or exits its goroutine. If [Cap.Admit] fails, Do
// returns that error without running fn.
func (c *Cap) Do(fn func() error) error {
	err := c.Admit()
	if c.tap.On() {
		c.tell(context.Background(), Request{}, err)
	}
	if err != nil {
		return err
	}
	defer c.Release()
	return fn()
}

// Snapshot returns the number of slots taken.
func (c *Cap) Snapshot() int64 {
	return c.outstanding.Load()
}

// Capacity returns the number of slots.
func (c *Cap) Capacity() int64 { return c.capacity }

// Enter makes a cap a [Limiter]. It takes as many slots as the request weighs,
// and ignores its key and priority. It fails, for the first reason that applies,
// with [ErrInvalidWeight], the context's error, [ErrTooHeavy] or a [*LimitError].
func (c *Cap) Enter(ctx context.Context, r Request) (grant Grant, err error) {
	r.Weight = r.units()
	grant.Owner = (*capOwner)(c)
	grant.Request.setWeighed(&r) // before the swap, as in Gate.Enter
	err = ctx.Err()
	switch {
	case r.Weight < 0:
		err = refusal.InvalidWeight(r.Weight)
	case err != nil:
	case r.Weight > c.capacity:
		err = refusal.TooHeavy(r.Weight, c.capacity)
	default:
		err = c.take(r.Weight)
	}
	if c.tap.On() {
		c.tell(ctx, r, err)
	}
	if err != nil {
		return Grant{}, err
	}
	return grant, nil
}

// Screen makes a cap a [Screener].
func (c *Cap) Screen(r Request) (err error) {
	switch weight := r.weighed().Weight; {
	case weight < 0:
		err = refusal.InvalidWeight(weight)
	case weight > c.capacity:
		err = refusal.TooHeavy(weight, c.capacity)
	case weight > c.capacity-c.Snapshot():
		err = c.overload
	}
	if err != nil && c.tap.On() {
		c.tell(context.Background(), r, err)
	}
	return err
}

// Levels makes a cap a [Leveler].
func (c *Cap) Levels() Levels { return Levels{Capacity: c.capacity, Active: c.Snapshot()} }

// A capOwner keeps Finish out of the cap's own methods.
type capOwner Cap

func (o *capOwner) Finish(r Request, _ int64, _ error) { o.Give(r.Weight) }
func (o *capOwner) Give(slots int64)                   { (*Cap)(o).give(slots) }
func (o *capOwner) Watcher() *observe.Watcher          { return nil }
