package bulkhead

import (
	"context"
	"fmt"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/setting"
)

// A ResetOption configures one call of [Bulkhead.Reset].
type ResetOption func(*resetConfig) error

type resetConfig struct{ reason error }

// WithReason makes the error of the failed waiters match reason as well as
// [permitgate.ErrReset]. A nil reason is no reason.
func WithReason(reason error) ResetOption {
	return func(c *resetConfig) error {
		c.reason = reason
		return nil
	}
}

// Reset fails every waiting call, in both stages at one instant, with an error
// that matches [permitgate.ErrReset]. Holders keep their units, and the bulkhead
// stays usable. On a closed one it returns [permitgate.ErrClosed].
func (b *Bulkhead) Reset(opts ...ResetOption) error {
	var c resetConfig
	if err := setting.Apply(&c, opts); err != nil {
		return err
	}
	failure := permitgate.ErrReset
	if c.reason != nil {
		failure = fmt.Errorf("%w: %w", failure, c.reason)
	}
	return b.change(func(a *actor) { a.failAll(a.pause(nil), failure) })
}

// Close fails the waiters and all later calls with [permitgate.ErrClosed].
// Holders release as usual. It can be repeated, and is never required.
func (b *Bulkhead) Close() {
	_ = b.change(func(a *actor) { // fails only if there is nothing left to do
		a.limits.closed = true
		desks := a.pause(nil)
		a.failAll(desks, permitgate.ErrClosed)
		for _, d := range desks {
			d.Close()
		}
	})
}

// Drain returns nil at an instant when no permit is held and nobody waits, or
// else the context's error. On an idle bulkhead it returns nil even if ctx has
// ended. It outlasts Reset and Close and does not stop admissions, so under
// traffic call [Bulkhead.Close] first.
func (b *Bulkhead) Drain(ctx context.Context) error {
	a := b.actor()
	c := a.newCall(request{})
	a.post(message{kind: drain, call: c})
	if a.await(ctx, c) != nil {
		return ctx.Err()
	}
	return nil
}

// change runs f on the actor, unless the bulkhead is closed.
func (b *Bulkhead) change(f func(*actor)) error {
	return b.actor().ask(func(a *actor) error {
		if a.limits.closed {
			return permitgate.ErrClosed
		}
		f(a)
		return nil
	})
}
