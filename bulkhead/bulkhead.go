package bulkhead

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/setting"
)

// maxPartitions keeps a mistaken argument to New from exhausting memory.
const maxPartitions = 1 << 16

// A Bulkhead limits how many units each key has in use at once. Make one with
// [New] or [NewKeyed], and do not copy it.
type Bulkhead struct {
	table     table
	total     *permitgate.Gate // nil without WithTotal
	heaviest  int64            // the largest weight that both stages can grant
	capacity  int64            // the most that all keys together can hold
	maxWait   time.Duration
	observers *observers

	closed atomic.Bool
	era    atomic.Pointer[era]
	calls  census
}

// A table finds the partition of a key.
type table interface {
	// pin returns the key's partition, which stays the key's until unpin.
	pin(key string) (*partition, error)
	unpin(*partition)
	// peek is the state of the key's partition, without making one.
	peek(key string) (PartitionSnapshot, error)
	// each visits every partition that exists throughout the call. The visitor
	// must not block, nor keep anything of a partition but its gate.
	each(visit func(*partition))
}

type partition struct {
	gate  *permitgate.Gate
	index int // its place in a hashed table, or its shard in a keyed one

	// Only a keyed table uses these, under the shard's lock.
	key  string
	pins int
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
	if err != nil {
		return nil, err
	}
	if c.maxKeys != 0 {
		return nil, setting.Invalid("WithMaxKeys is for NewKeyed, not New")
	}
	b := c.newBulkhead(partitions)
	b.table = newHashed(partitions, c)
	return b, nil
}

// NewKeyed returns a bulkhead with one partition of that capacity per key. A
// partition exists only while it is held or waited on, so memory follows the
// keys in use and not the keys seen. [WithMaxKeys] limits how many those are.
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
	if c.maxKeys == 0 {
		c.maxKeys = defaultMaxKeys
	}
	b := c.newBulkhead(c.maxKeys)
	b.table = newKeyed(c, &b.closed)
	return b, nil
}

func (c *config) newBulkhead(partitions int) *Bulkhead {
	b := &Bulkhead{heaviest: c.capacity, capacity: math.MaxInt64, maxWait: c.maxWait, observers: c.observers}
	if c.capacity <= math.MaxInt64/int64(partitions) {
		b.capacity = c.capacity * int64(partitions)
	}
	if c.total != 0 {
		b.total = c.newTotalGate()
		b.heaviest = min(b.heaviest, c.total)
		b.capacity = min(b.capacity, c.total)
	}
	b.era.Store(newEra())
	return b
}

// must is for constructors whose arguments have been validated already.
func must[T any](made T, err error) T {
	if err != nil {
		panic(fmt.Sprintf("bulkhead: bug: a validated setting was refused: %v", err))
	}
	return made
}
