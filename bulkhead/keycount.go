package bulkhead

import (
	"sync/atomic"

	"github.com/permitgate/permitgate"
)

// A keyCount holds a keyed table to [WithMaxKeys].
//
// If every key took a slot as it came and went, calls on all processors would write one
// cache line. So while the limit is far off, each shard has a slot prepaid for its resident
// key. The first time that the limit comes near, the idle ones are returned for good, and
// from then on the count is exact. No key is refused before that.
type keyCount struct {
	slots *permitgate.Cap
	exact atomic.Bool // no shard is prepaid
}

func (c *keyCount) start(maxKeys int, table *[shards]shard) (err error) {
	if c.slots, err = permitgate.NewCap(int64(maxKeys)); err != nil {
		return err
	}
	if maxKeys < 2*shards { // the prepaid slots alone would bring the limit near
		c.exact.Store(true)
		return nil
	}
	for i := range table {
		table[i].prepaid = c.slots.Admit() == nil
	}
	return nil
}

// mightRefuseWrongly reports whether the slots could run out while some are only prepaid.
// A caller asks under its shard's lock, and then adds at most one key before it unlocks. So
// if there is a free slot for each shard, all who have asked will find one.
func (c *keyCount) mightRefuseWrongly() bool {
	return !c.exact.Load() && c.slots.Capacity()-c.slots.Snapshot() < shards
}

// makeExact takes each shard's lock in turn, so its caller must hold none.
func (c *keyCount) makeExact(table *[shards]shard) {
	for i := range table {
		s := &table[i]
		s.mu.Lock()
		if s.prepaid && !s.resident.listed {
			c.slots.Release()
		}
		s.prepaid = false
		s.mu.Unlock()
	}
	c.exact.Store(true)
}

func (c *keyCount) full() bool { return c.slots.Snapshot() == c.slots.Capacity() }
