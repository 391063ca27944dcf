package permitgate

import (
	"context"
	"fmt"

	"github.com/permitgate/permitgate/actor"
	"github.com/permitgate/permitgate/internal/setting"
)

// Release returns up to that many active units without a permit: held ones
// first, then withheld ones. Return given units this way or through their
// permit, never both: to return part of a permit, use [Permit.Shrink]. It does nothing for a count below 1.
//
// It reports how much Available grew, so units that went straight to waiters
// are not counted.
func (g *Gate) Release(units int64) (freed int64) {
	if units < 1 {
		return 0
	}
	g.watcher.ReleasingBare(units)
	if g.engine.FastRelease(units) {
		return units
	}
	return g.engine.ReleaseBare(units)
}

// Refill is like [Gate.Release], but returns withheld units only, so it can
// never free a holder's.
func (g *Gate) Refill(units int64) (freed int64) {
	if units > 0 && g.Snapshot().Withheld > 0 {
		g.engine.Change(func(l *actor.Ledger) { freed = l.Refill(units) })
	}
	return freed
}

// Reset fails every waiter with an error that matches [ErrReset]. Holders keep
// their units and release them as usual, and the gate stays usable. It returns
// [ErrInvalidConfig] or [ErrClosed] without changing anything.
func (g *Gate) Reset(opts ...ResetOption) error {
	c := resetConfig{available: -1}
	if err := setting.Apply(&c, opts); err != nil {
		return err
	}
	failure := ErrReset
	if c.reason != nil {
		failure = fmt.Errorf("%w: %w", ErrReset, c.reason)
	}
	return g.change(func(l *actor.Ledger) { l.Reset(failure, c.available) })
}

// Resize changes the capacity. It revokes nothing and does not wait for
// holders, so after a shrink Available can be negative until they release.
// Withheld units are cut to what the holders leave room for.
//
// Waiters heavier than the new capacity leave with [ErrShrunk]. A capacity of
// 0 switches the gate off until the next resize: waiters and newcomers get
// [ErrUnavailable]. Under [WithMaxWeight] they all wait instead.
//
// It returns [ErrInvalidConfig] or [ErrClosed] without changing anything.
func (g *Gate) Resize(capacity int64) error {
	if err := setting.AtLeast("capacity", capacity, 0); err != nil {
		return err
	}
	return g.change(func(l *actor.Ledger) { l.Resize(capacity) })
}

// ResizeQueue changes the bound that [WithQueueCapacity] sets. Lowering it puts
// nobody out, so Pending can be above it for a while.
//
// It returns [ErrInvalidConfig] or [ErrClosed] without changing anything.
func (g *Gate) ResizeQueue(waiters int) error {
	if err := setting.AtLeast("the queue's capacity", waiters, 0); err != nil {
		return err
	}
	return g.change(func(l *actor.Ledger) { l.ResizeQueue(waiters) })
}

// change runs f on the gate's goroutine, unless the gate is closed.
func (g *Gate) change(f func(*actor.Ledger)) (err error) {
	g.engine.Change(func(l *actor.Ledger) {
		if l.Closed {
			err = ErrClosed
		} else {
			f(l)
		}
	})
	return err
}

// Close fails the waiters and all later acquires with [ErrClosed]. Holders
// release as usual. It can be repeated, and is never required.
func (g *Gate) Close() { g.engine.Change((*actor.Ledger).Close) }

// Drain returns nil as soon as nothing is held and nobody waits, or else the
// context's error. On an idle gate it returns nil even if ctx has ended.
//
// It is not a waiter: it ignores the queue's limits, and outlasts [Gate.Reset]
// and [Gate.Close]. It does not stop admissions, so a graceful shutdown is
// Close and then Drain.
func (g *Gate) Drain(ctx context.Context) error {
	return g.engine.Drain(ctx)
}
