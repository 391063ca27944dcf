package bulkhead

import (
	"fmt"
	"hash/maphash"
	"maps"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/permitgate/permitgate"
)

const (
	smallMap    = 8   // entries; a map that never had more is not worth shrinking
	maxSpareKey = 256 // bytes; a longer key is not kept once it is idle
)

// keyed is the table with a partition for each key in use. Keys are spread
// over shards, and all that calls in different shards share is the atomic count
// of live keys.
type keyed struct {
	seed    maphash.Seed
	newGate func() *permitgate.Gate
	idle    permitgate.Snapshot // the state of a key without a partition
	closed  *atomic.Bool        // the bulkhead's
	live    *permitgate.Cap     // a slot for each entry in the shards' maps
	errFull error
	shards  [stripes]shard
}

type shard struct {
	_     [cacheLine]byte
	mu    sync.Mutex
	parts map[string]*partition // exactly those with pins
	peak  int                   // the most entries that this map has had
	spare *partition            // freed, and kept to save the next key making one
}

func newKeyed(c *config, closed *atomic.Bool) *keyed {
	k := &keyed{
		seed:    maphash.MakeSeed(),
		newGate: c.partitionMaker(),
		closed:  closed,
		live:    must(permitgate.NewCap(int64(c.maxKeys))),
		errFull: fmt.Errorf("%w: the limit is %d", ErrTooManyKeys, c.maxKeys),
	}
	k.idle = k.newGate().Snapshot()
	return k
}

func (k *keyed) shardOf(key string) int { return int(maphash.String(k.seed, key) % stripes) }

// pin finds and pins under one lock. In two steps, the last holder could free
// the partition in between, and the key would soon have two.
func (k *keyed) pin(key string) (*partition, error) {
	index := k.shardOf(key)
	s := &k.shards[index]
	s.mu.Lock()
	defer s.mu.Unlock()
	part := s.parts[key]
	if part == nil {
		// Close sets the flag before it visits the shards, so either it will find
		// this partition or the flag shows here.
		if k.closed.Load() {
			return nil, permitgate.ErrClosed
		}
		if k.live.Admit() != nil {
			return nil, k.errFull
		}
		if part, s.spare = s.spare, nil; part == nil {
			part = &partition{gate: k.newGate(), index: index}
		}
		s.add(key, part)
	}
	part.pins++
	return part, nil
}

func (k *keyed) unpin(part *partition) {
	s := &k.shards[part.index]
	s.mu.Lock()
	defer s.mu.Unlock()
	if part.pins--; part.pins == 0 {
		s.remove(part)
		k.live.Release()
	}
}

func (s *shard) add(key string, part *partition) {
	if part.key != key {
		// The key may be a slice of something large, such as a request, and other
		// callers may keep the partition for long after this one has gone.
		part.key = strings.Clone(key)
	}
	if s.parts == nil {
		s.parts = map[string]*partition{}
	}
	s.parts[part.key] = part
	s.peak = max(s.peak, len(s.parts))
}

func (s *shard) remove(part *partition) {
	delete(s.parts, part.key)
	if len(part.key) <= maxSpareKey {
		s.spare = part
	}
	// A map keeps the size of its peak, and so does its clone.
	if s.peak > smallMap && len(s.parts) <= s.peak/4 {
		s.parts, s.peak = maps.Collect(maps.All(s.parts)), len(s.parts)
	}
}

func (k *keyed) peek(key string) (PartitionSnapshot, error) {
	s := &k.shards[k.shardOf(key)]
	s.mu.Lock()
	defer s.mu.Unlock()
	if part := s.parts[key]; part != nil {
		return PartitionSnapshot{Key: key, Snapshot: part.gate.Snapshot()}, nil
	}
	state := PartitionSnapshot{Key: key, Snapshot: k.idle}
	state.Closed = k.closed.Load()
	return state, nil
}

func (k *keyed) each(visit func(*partition)) {
	for i := range k.shards {
		s := &k.shards[i]
		s.mu.Lock()
		for _, part := range s.parts {
			visit(part)
		}
		s.mu.Unlock()
	}
}
