package etcdgate

import (
	"context"

	"github.com/permitgate/permitgate"
)

// Do is [Member.DoN] with a weight of 1.
func (m *Member) Do(ctx context.Context, fn func(context.Context) error) error {
	return m.gate.Do(ctx, fn)
}

// DoN runs fn while it holds weight units, and returns its error. It releases
// them when fn returns, panics or exits its goroutine. If [Member.Enter] would
// fail, DoN returns that error without running fn.
//
// fn must heed the context that it is given, which ends if the member is cut off.
func (m *Member) DoN(ctx context.Context, weight int64, fn func(context.Context) error) error {
	return m.gate.DoN(ctx, weight, fn)
}

// Enter makes the member a [permitgate.Limiter]. A caller that its share has no
// room for waits for a bigger one, even at a share of 0.
//
// It fails as the gate does, with permitgate.ErrTooHeavy for a weight above the
// whole limit, and with [ErrUnreadable] while the stored data is. Once the member has
// been cut off or unable to write for one TTL, or 10 s if that is less, a caller that
// outweighs the share gets an error that matches permitgate.ErrOverloaded, and
// [ErrCutOff] or [ErrStalled].
//
// The grant's context ends at Finish, and with the cause [ErrCutOff] if the member
// is cut off before that.
func (m *Member) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	return m.gate.Enter(ctx, r)
}

// Screen makes the member a [permitgate.Screener]. A request that it refuses for
// load counts as demand.
func (m *Member) Screen(r permitgate.Request) error { return m.gate.Screen(r) }
