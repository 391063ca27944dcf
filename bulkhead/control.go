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

// Reset fails every waiting call with an error that matches
// [permitgate.ErrReset]. A call that starts while Reset runs may be failed too,
// and with a total so may one that has its grant but has yet to wake. Holders
// keep their units, and the bulkhead stays usable. On a closed one it returns
// [permitgate.ErrClosed].
func (b *Bulkhead) Reset(opts ...ResetOption) error {
	var c resetConfig
	if err := setting.Apply(&c, opts); err != nil {
		return err
	}
	if b.closed.Load() {
		return permitgate.ErrClosed
	}
	failure := permitgate.ErrReset
	if c.reason != nil {
		failure = fmt.Errorf("%w: %w", failure, c.reason)
	}
	// The era ends first. A waiter that leaves the total frees units of its
	// partition, and whoever is granted those must already be bound to fail.
	b.era.Swap(newEra()).end(failure)
	for _, g := range b.gates() {
		if g.Pending() > 0 {
			_ = g.Reset(permitgate.WithReason(c.reason)) // fails only if Close has emptied the queue
		}
	}
	return nil
}

// Close fails the waiters and all later calls with [permitgate.ErrClosed].
// Holders release as usual. It can be repeated, and is never required.
func (b *Bulkhead) Close() {
	b.closed.Store(true)
	for _, g := range b.gates() {
		g.Close()
	}
}

// Drain returns nil at an instant when no permit is held and no call is in
// progress, even one about to be refused, or else the context's error. On an idle
// bulkhead it returns nil even if ctx has ended. It outlasts Reset and Close and
// does not stop admissions, so under traffic call [Bulkhead.Close] first.
func (b *Bulkhead) Drain(ctx context.Context) error {
	return b.calls.drain(ctx)
}

// gates lists the total and then the partitions, so that they can be called
// with no lock held.
func (b *Bulkhead) gates() (all []*permitgate.Gate) {
	if b.total != nil {
		all = append(all, b.total)
	}
	b.table.each(func(part *partition) { all = append(all, part.gate) })
	return all
}
