package backpressure

import (
	"context"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
)

// A Snapshot is a gate's state at one instant.
//
// Its Capacity includes what is lent, so that Available + Active == Capacity as
// on any gate, and Available is never negative. The configured capacity is
// Capacity - Lent, and Active can be above that. Fields may be added, so name
// those that you set.
type Snapshot struct {
	permitgate.Snapshot
	Lent    int64 // units beyond the configured capacity: held, or saved up for a waiter
	Ceiling int64 // the most that Capacity can be
}

// Snapshot returns one consistent view of the gate.
func (g *Gate) Snapshot() Snapshot {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.settle()
	return Snapshot{Snapshot: s, Lent: s.Capacity - g.capacity, Ceiling: g.ceiling}
}

// Holders lists the permits held, oldest first, or nothing without [WithTracking].
func (g *Gate) Holders() []permitgate.Holder { return observe.Holders[permitgate.Holder](g.watcher) }

// Reset fails every waiter as [permitgate.Gate.Reset] does, and takes back the
// lent units that are not held. [permitgate.WithAvailable] counts against the
// configured capacity; the units that it withholds return with later refills.
func (g *Gate) Reset(opts ...permitgate.ResetOption) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	before := g.settle()
	// The loan goes first. Taken back after the reset, it would come out of the
	// units that WithAvailable was to leave.
	lent := before.Capacity > g.capacity
	if lent {
		g.resize(g.capacity)
	}
	err := g.inner.Reset(opts...)
	if lent && err != nil {
		g.resize(before.Capacity)
	}
	g.settle()
	return err
}

// Close fails the waiters and all later acquires with [permitgate.ErrClosed].
// Holders release as usual. It can be repeated, and is never required.
func (g *Gate) Close() { g.inner.Close() }

// Drain returns nil as soon as nothing is held and nobody waits, or else the
// context's error. It causes no refill and does not stop admissions, so a
// graceful shutdown is [Gate.Close] and then Drain.
func (g *Gate) Drain(ctx context.Context) error { return g.inner.Drain(ctx) }
