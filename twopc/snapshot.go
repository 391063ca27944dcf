package twopc

import (
	"cmp"
	"slices"
	"time"

	"github.com/permitgate/permitgate"
)

// A Snapshot is a budget's state at one instant. Fields may be added, so name
// those that you set.
type Snapshot struct {
	Capacity    int64
	Outstanding int64 // slots taken; above Capacity only after an adoption or a shrink
}

// Snapshot returns one consistent view of the budget, in constant time.
func (b *Budget) Snapshot() Snapshot {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Snapshot{Capacity: b.capacity, Outstanding: int64(len(b.slots))}
}

// Levels makes a budget a [permitgate.Leveler]. Active is the slots taken.
func (b *Budget) Levels() permitgate.Levels {
	s := b.Snapshot()
	return permitgate.Levels{Capacity: s.Capacity, Active: s.Outstanding}
}

// A Slot describes one outstanding transaction. Fields may be added, so name
// those that you set.
type Slot struct {
	ID      string
	Age     time.Duration // since its admission, or its adoption plus the age given then
	Adopted bool
}

// Slots lists the slots taken at one instant: oldest first, then by id. An old
// one is a transaction that is stuck, with its locks.
func (b *Budget) Slots() []Slot {
	b.mu.Lock()
	now := time.Now()
	list := make([]Slot, 0, len(b.slots))
	for id, s := range b.slots {
		list = append(list, Slot{ID: id, Age: now.Sub(s.since), Adopted: s.adopted})
	}
	b.mu.Unlock()

	slices.SortFunc(list, func(x, y Slot) int {
		return cmp.Or(cmp.Compare(y.Age, x.Age), cmp.Compare(x.ID, y.ID))
	})
	return list
}
