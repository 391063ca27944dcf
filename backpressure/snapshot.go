package backpressure

import (
	"time"

	"github.com/permitgate/permitgate"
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

// Snapshot returns one consistent view of the gate, and never blocks.
func (g *Gate) Snapshot() Snapshot {
	s := g.gate.Snapshot()
	if s.Available < 0 { // the queue has emptied, and lent units are still held
		s.Capacity, s.Available = s.Active, 0
	}
	return Snapshot{Snapshot: s, Lent: s.Capacity - g.capacity, Ceiling: g.ceiling}
}

// Levels makes a gate a [permitgate.Leveler], with the figures of [Gate.Snapshot].
func (g *Gate) Levels() permitgate.Levels {
	s := g.Snapshot()
	return permitgate.Levels{
		Capacity: s.Capacity, Active: s.Active, Withheld: s.Withheld, Lent: s.Lent,
		Pending: s.Pending, QueueCapacity: s.QueueCapacity,
	}
}

// MaxWait returns what [WithMaxWait] gave, or 0.
func (g *Gate) MaxWait() time.Duration { return g.gate.MaxWait() }

// Holders lists the permits held, oldest first, or nothing without [WithTracking].
func (g *Gate) Holders() []permitgate.Holder { return g.gate.Holders() }
