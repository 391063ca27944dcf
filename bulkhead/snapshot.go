package bulkhead

import (
	"cmp"
	"slices"

	"github.com/permitgate/permitgate"
)

// A Snapshot sums up a bulkhead. The partitions are read one after another, so
// while calls come and go it is not the state at one instant, and may miss a
// caller or count one twice. It is exact when nothing changes meanwhile, and
// always 0 <= Active <= Capacity. To learn that all is idle, use [Bulkhead.Drain].
type Snapshot struct {
	// Capacity is the most units that can be held at once: each partition's
	// capacity times the partitions or the limit on keys, or the total if less.
	Capacity int64
	// Active is the units of admitted calls. With a total it is one exact reading.
	Active int64
	// Pending is the callers that wait, for a partition or for the total.
	Pending int
	// Partitions is the fixed number, or the keys in use.
	Partitions int
	Closed     bool
}

// A PartitionSnapshot is one partition's state at one instant. A caller that
// waits for the total has its partition's units, and so counts here in Active
// and not in Pending.
type PartitionSnapshot struct {
	Index int    // from 0, for a bulkhead made by New; otherwise 0
	Key   string // for a bulkhead made by NewKeyed; otherwise empty
	permitgate.Snapshot
}

// Snapshot returns the state over all partitions, in time proportional to
// their number.
func (b *Bulkhead) Snapshot() Snapshot {
	sum := Snapshot{Capacity: b.capacity, Closed: b.closed.Load()}
	b.table.each(func(part *partition) {
		state := part.gate.Snapshot()
		sum.Active += min(state.Active, sum.Capacity-sum.Active)
		sum.Pending += state.Pending
		sum.Partitions++
	})
	if b.total != nil {
		state := b.total.Snapshot()
		sum.Active = state.Active
		sum.Pending += state.Pending
	}
	return sum
}

// Partition returns the state of the key's partition. A key that is not in use
// has an idle one. The only error is that of a partitioner that returns an index
// out of range.
func (b *Bulkhead) Partition(key string) (PartitionSnapshot, error) {
	return b.table.peek(key)
}

// Partitions returns the state of every fixed partition in order of index, or of
// every key in use in order of key. Each is read at an instant of its own.
func (b *Bulkhead) Partitions() []PartitionSnapshot {
	var all []PartitionSnapshot
	_, fixed := b.table.(*hashed)
	b.table.each(func(part *partition) {
		state := PartitionSnapshot{Key: part.key, Snapshot: part.gate.Snapshot()}
		if fixed {
			state.Index = part.index
		}
		all = append(all, state)
	})
	if !fixed {
		slices.SortFunc(all, func(x, y PartitionSnapshot) int { return cmp.Compare(x.Key, y.Key) })
	}
	return all
}
