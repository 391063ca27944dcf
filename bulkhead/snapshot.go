package bulkhead

import (
	"cmp"
	"math"
	"slices"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/observe"
)

// A Snapshot sums up a bulkhead. The partitions are read one after another, so
// while calls come and go it is not the state at one instant, and may miss a
// caller or count one twice. It is exact when nothing changes meanwhile. Only a
// shrink puts Active above Capacity. To learn that all is idle, use [Bulkhead.Drain].
// Fields may be added, so name those that you set.
type Snapshot struct {
	// Capacity is the most units that can be held at once: the sum over the fixed
	// partitions or as many keys as may be in use, or the total if less. Keys not
	// in use count at the default capacity.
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
// and not in Pending. Fields may be added, so name those that you set.
type PartitionSnapshot struct {
	Index int    // from 0, for a bulkhead made by New; otherwise 0
	Key   string // for a bulkhead made by NewKeyed; otherwise empty
	permitgate.Snapshot
}

// Snapshot returns the state over all partitions, in time proportional to
// their number.
func (b *Bulkhead) Snapshot() Snapshot {
	l := b.Levels()
	return Snapshot{l.Capacity, l.Active, l.Pending, l.Partitions, b.currentLimits().closed}
}

// Levels makes a bulkhead a [permitgate.Leveler], with the figures of
// [Bulkhead.Snapshot]. QueueCapacity is the most callers that can wait at once,
// over both stages and all keys.
func (b *Bulkhead) Levels() (sum permitgate.Levels) {
	var excess int64 // units held above a capacity
	b.eachInUse(func(_ *partition, t *ledger.Tally) {
		sum.Partitions++
		sum.Pending += t.Pending
		sum.Active = plus(sum.Active, t.Held)
		if sum.Partitions <= b.config.partitions { // more are seen if keys come and go
			sum.Capacity = plus(sum.Capacity, t.Capacity)
		}
		excess = plus(excess, max(0, -t.Available()))
	})
	unused := max(0, b.config.partitions-sum.Partitions)
	sum.Capacity = plus(sum.Capacity, times(b.currentLimits().capacity, unused))
	sum.Active = min(sum.Active, plus(sum.Capacity, excess))
	places := times(int64(b.config.QueueCapacity), b.config.partitions)

	if b.total != nil {
		b.total.mu.Lock()
		t := b.total.tally()
		b.total.mu.Unlock()
		places = plus(places, min(int64(t.QueueCapacity), sum.Capacity))
		sum.Capacity, sum.Active, sum.Pending = min(sum.Capacity, t.Capacity), t.Held, sum.Pending+t.Pending
	}
	sum.QueueCapacity = int(min(places, int64(b.config.maxWaiters)))
	return sum
}

// plus and times stop at the largest int64.
func plus(x, y int64) int64 { return x + min(y, math.MaxInt64-x) }

func times(x int64, n int) int64 {
	if n > 0 && x > math.MaxInt64/int64(n) {
		return math.MaxInt64
	}
	return x * int64(n)
}

// Partition returns the state of the key's partition. A key that is not in use
// has an idle one, for which the functions of the options are asked. The only
// errors are a bad answer of theirs, and a partitioner's index out of range.
func (b *Bulkhead) Partition(key string) (PartitionSnapshot, error) {
	b.catchUp()
	p, err := b.table.lock(key)
	if err != nil {
		return PartitionSnapshot{}, err
	}
	defer p.unlock()
	state := p.snapshot(new(p.tally(b.currentLimits())))
	if p.shard != nil {
		state.Key = key
	}
	return state, nil
}

// Partitions returns the state of every fixed partition in order of index, or of
// every key in use in order of key. Each is read at an instant of its own.
func (b *Bulkhead) Partitions() (all []PartitionSnapshot) {
	b.eachInUse(func(p *partition, t *ledger.Tally) { all = append(all, p.snapshot(t)) })
	slices.SortFunc(all, func(x, y PartitionSnapshot) int {
		return cmp.Or(cmp.Compare(x.Index, y.Index), cmp.Compare(x.Key, y.Key))
	})
	return all
}

func (p *partition) snapshot(t *ledger.Tally) PartitionSnapshot {
	return PartitionSnapshot{Index: int(p.index), Key: p.name(), Snapshot: permitgate.Snapshot{
		Capacity: t.Capacity, Available: t.Available(), Active: t.Held,
		Pending: t.Pending, QueueCapacity: t.QueueCapacity, Closed: t.Closed,
	}}
}

// eachInUse leaves out a key whose first call has yet to reach the actor.
func (b *Bulkhead) eachInUse(visit func(*partition, *ledger.Tally)) {
	b.catchUp()
	var t ledger.Tally
	b.table.each(func(p *partition) {
		if t = p.tally(b.limits.Load()); p.shard == nil || !t.Idle() {
			visit(p, &t)
		}
	})
}

// Holders lists the permits held, oldest first and each with its key, or nothing
// without [WithTracking]. A caller that waits for the total is not a holder.
func (b *Bulkhead) Holders() []permitgate.Holder {
	return observe.Holders[permitgate.Holder](b.watcher)
}
