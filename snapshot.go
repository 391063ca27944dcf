package permitgate

import (
	"time"

	"github.com/permitgate/permitgate/actor"
)

// A Snapshot is a gate's state at one instant. In every snapshot,
// Available + Active == Capacity and 0 <= Withheld <= Active. Fields may be
// added, so name those that you set.
type Snapshot struct {
	Capacity      int64 // units
	Available     int64 // units; negative while more is held than the capacity
	Active        int64 // units held by callers, plus Withheld
	Withheld      int64 // units that the gate itself keeps back
	Pending       int   // waiters
	QueueCapacity int   // waiters
	Closed        bool
}

// Snapshot returns one consistent view of the gate, and never blocks. Use it
// to compare two figures: separate calls can see separate instants.
func (g *Gate) Snapshot() Snapshot {
	t := g.engine.Tally()
	return Snapshot{
		Capacity: t.Capacity + t.Lent, Available: t.Available(), Active: t.Held + t.Withheld, Withheld: t.Withheld,
		Pending: t.Pending, QueueCapacity: t.QueueCapacity, Closed: t.Closed,
	}
}

// Capacity returns the gate's size in units.
func (g *Gate) Capacity() int64 { return g.Snapshot().Capacity }

// Available returns the free units. It is negative while more is held than the capacity,
// as after [Gate.Resize] has lowered it.
func (g *Gate) Available() int64 { return g.Snapshot().Available }

// Active returns the units that are held or withheld.
func (g *Gate) Active() int64 { return g.Snapshot().Active }

// Pending returns the number of waiters.
func (g *Gate) Pending() int { return g.Snapshot().Pending }

// QueueCapacity returns the limit on waiters, or [Unbounded].
func (g *Gate) QueueCapacity() int { return g.Snapshot().QueueCapacity }

// MaxWait returns what [WithMaxWait] gave, or 0.
func (g *Gate) MaxWait() time.Duration { return g.maxWait }

// IsFull reports whether the queue has no place for another waiter, which is
// always so with a queue capacity of 0.
func (g *Gate) IsFull() bool {
	s := g.Snapshot()
	return s.Pending >= s.QueueCapacity
}

// Backlog returns the units that the waiters ask for, up to math.MaxInt64, and
// the greatest weight among them. It is for a controller that sets the capacity.
// Unlike [Gate.Snapshot] it has to ask the gate's goroutine, which visits every
// waiter if their weights differ.
func (g *Gate) Backlog() (units, heaviest int64) {
	if g.Pending() > 0 {
		g.engine.Change(func(l *actor.Ledger) { units, heaviest = l.Backlog() })
	}
	return units, heaviest
}

// Levels makes a gate a [Leveler].
func (g *Gate) Levels() Levels {
	s := g.Snapshot()
	return Levels{Capacity: s.Capacity, Active: s.Active, Withheld: s.Withheld, Pending: s.Pending, QueueCapacity: s.QueueCapacity}
}
