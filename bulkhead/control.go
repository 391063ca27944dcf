package bulkhead

import (
	"context"
	"fmt"

	"github.com/permitgate/permitgate"
)

// Reset fails every waiting call with an error that matches
// [permitgate.ErrReset] and the reason, which may be nil. A call that starts
// while Reset runs may be failed too, and with a total so may one that has its
// grant but has yet to wake. Holders keep their units, and the bulkhead stays
// usable. On a closed one it returns [permitgate.ErrClosed].
func (b *Bulkhead) Reset(reason error) error {
	if b.closed.Load() {
		return permitgate.ErrClosed
	}
	failure := permitgate.ErrReset
	if reason != nil {
		failure = fmt.Errorf("%w: %w", failure, reason)
	}
	// The era ends first. A waiter that leaves the total frees units of its
	// partition, and whoever is granted those must already be bound to fail.
	b.era.Swap(newEra()).end(failure)
	for _, g := range b.gates() {
		if g.Pending() > 0 {
			_ = g.Reset(permitgate.WithReason(reason)) // fails only if Close has emptied the queue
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

// Drain returns nil as soon as there is an instant at which no key holds or
// waits, or else the context's error. On an idle bulkhead it returns nil even if
// ctx has ended. It outlasts Reset and Close and does not stop admissions, so a
// graceful shutdown is [Bulkhead.Close] and then Drain.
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
