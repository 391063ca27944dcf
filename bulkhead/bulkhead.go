package bulkhead

import (
	"sync"
	"sync/atomic"

	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/internal/setting"
)

// maxPartitions keeps a mistaken argument to New from exhausting memory.
const maxPartitions = 1 << 16

// A Bulkhead limits how many units each key has in use at once. Make one with
// [New] or [NewKeyed], and do not copy it.
//
// It keeps channels, so one used in a [testing/synctest] bubble must be used in
// that bubble alone.
type Bulkhead struct {
	config  *config
	table   table
	total   *total           // nil without WithTotal
	watcher *observe.Watcher // nil without observers and tracking
	actor   func() *actor    // made on first need

	limits    atomic.Pointer[limits] // written by the actor
	refreshes atomic.Uint64          // calls of Refresh begun

	// behind is positive while what callers can read may be out of date: it counts
	// the releases on their way to the actor, and the actor while it publishes.
	behind atomic.Int64
}

// limits are the settings that change. A published value never does.
type limits struct {
	capacity, total int64 // the default for a partition; 0 without WithTotal
	closed          bool
	paused          bool // for a change or a drain: only the actor admits and refuses
}

func (b *Bulkhead) currentLimits() *limits {
	sched.Step("load limits")
	return b.limits.Load()
}

// upToDate reports whether the counts that callers read include every release
// that has returned.
func (b *Bulkhead) upToDate() bool {
	sched.Step("load behind")
	return b.behind.Load() == 0
}

// catchUp returns once they include those that returned before it was called.
func (b *Bulkhead) catchUp() {
	if !b.upToDate() || b.currentLimits().paused {
		_ = b.actor().ask(func(*actor) error { return nil })
	}
}

// New returns a bulkhead that hashes keys onto 1 to 65,536 fixed partitions,
// each with that capacity. Keys that share a partition share its limit.
//
// The hash is seeded at random, so that a client cannot work out a key that
// lands on its victim's partition. A key thus keeps its partition for the life
// of the bulkhead, but has another in another bulkhead or after a restart. For
// a stable assignment use [WithPartitioner].
//
// A bad argument or option gives an error that matches
// [permitgate.ErrInvalidConfig].
func New(partitions int, capacity int64, opts ...Option) (*Bulkhead, error) {
	if partitions < 1 || partitions > maxPartitions {
		return nil, setting.Invalid("partitions must be from 1 to %d, got %d", maxPartitions, partitions)
	}
	c, err := newConfig(capacity, opts)
	switch {
	case err != nil:
		return nil, err
	case c.partitions != 0:
		return nil, setting.Invalid("WithMaxKeys is for NewKeyed, not New")
	case c.capacityOf != nil:
		return nil, setting.Invalid("WithCapacityOf is for NewKeyed, not New")
	case c.shareOf != nil:
		return nil, setting.Invalid("WithFairShare with a function is for NewKeyed, not New")
	}
	c.partitions = partitions
	b := newBulkhead(c)
	b.table = newHashed(b)
	return b, nil
}

// NewKeyed returns a bulkhead with one partition per key, of that capacity unless
// [WithCapacityOf] gives another. A partition exists only while it is held or
// waited on, so memory follows the keys in use and not the keys seen.
// [WithMaxKeys] limits how many those are.
//
// A bad argument or option gives an error that matches
// [permitgate.ErrInvalidConfig].
func NewKeyed(capacity int64, opts ...Option) (*Bulkhead, error) {
	c, err := newConfig(capacity, opts)
	if err != nil {
		return nil, err
	}
	if c.partitioner != nil {
		return nil, setting.Invalid("WithPartitioner is for New, not NewKeyed")
	}
	if c.partitions == 0 {
		c.partitions = defaultMaxKeys
	}
	b := newBulkhead(c)
	b.table, err = newKeyed(b)
	return b, err
}

func newBulkhead(c *config) *Bulkhead {
	b := &Bulkhead{config: c, watcher: c.Watcher}
	start := limits{capacity: c.Capacity, total: c.total.Capacity}
	b.limits.Store(&start)
	b.actor = sync.OnceValue(func() *actor { return newActor(b, start) })
	if c.hasTotal() {
		b.total = newTotal(c.total)
	}
	return b
}
