package bulkhead

import (
	"fmt"
	"hash/maphash"
	"maps"
	"strings"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/sched"
)

const (
	cacheLine   = 64  // bytes
	smallMap    = 8   // entries; a map that never had more is not worth shrinking
	maxSpareKey = 256 // bytes; a longer key is not kept once it is idle
)

// keyed is the table with a partition for each key in use. Keys are spread
// over shards, and all that calls in different shards share is the atomic count
// of live keys.
type keyed struct {
	bulkhead *Bulkhead
	seed     maphash.Seed
	live     *permitgate.Cap // a slot for each entry in the shards' maps
	errFull  error
	shards   [shards]shard
}

type shard struct {
	_     [cacheLine]byte
	table *keyed
	mu    sched.Mutex
	parts map[string]*partition // the keys in use
	peak  int                   // the most entries that this map has had
	spare *partition            // unlisted, and kept to save the next key making one
}

func newKeyed(b *Bulkhead) (k *keyed, err error) {
	maxKeys := b.config.partitions
	k = &keyed{bulkhead: b, seed: maphash.MakeSeed(), errFull: fmt.Errorf("%w: the limit is %d", ErrTooManyKeys, maxKeys)}
	for i := range k.shards {
		k.shards[i].table = k
	}
	k.live, err = permitgate.NewCap(int64(maxKeys))
	return k, err
}

func (k *keyed) lock(key string) (*partition, error) {
	s, b := &k.shards[shardOf(k.seed, key)], k.bulkhead
	var t terms
	for asked := false; ; asked = true {
		s.mu.Lock()
		if p := s.parts[key]; p != nil {
			return p, nil
		}
		// A Refresh that began after the functions were asked may have been through
		// this shard already, and nothing would correct their answers.
		if !b.config.hasTerms() || asked && t.asOf == b.refreshesBegun() {
			return s.unlisted(t), nil
		}
		s.mu.Unlock()

		var err error
		if t, err = b.config.termsOf(key, b.refreshesBegun()); err != nil {
			return nil, err
		}
	}
}

func (s *shard) unlisted(t terms) *partition {
	if s.spare == nil {
		s.spare = &partition{bulkhead: s.table.bulkhead, mu: &s.mu, shard: s}
	}
	s.spare.terms = t
	return s.spare
}

func (s *shard) add(key string, p *partition) bool {
	if s.table.live.Admit() != nil {
		return false
	}
	if p.key != key {
		// The key may be a slice of something large, such as a request, and other
		// callers may keep the partition for long after this one has gone.
		p.key = strings.Clone(key)
	}
	if s.parts == nil {
		s.parts = map[string]*partition{}
	}
	s.parts[p.key], s.spare, p.listed = p, nil, true
	s.peak = max(s.peak, len(s.parts))
	return true
}

func (s *shard) remove(p *partition) {
	if !p.listed {
		return
	}
	delete(s.parts, p.key)
	s.table.live.Release()
	if s.spare, p.listed = p, false; len(p.key) > maxSpareKey {
		p.key = ""
	}
	// A map keeps the size of its peak, and so does its clone.
	if s.peak > smallMap && len(s.parts) <= s.peak/4 {
		s.parts, s.peak = maps.Collect(maps.All(s.parts)), len(s.parts)
	}
}

func (k *keyed) each(visit func(*partition)) {
	for i := range k.shards {
		s := &k.shards[i]
		s.mu.Lock()
		for _, p := range s.parts {
			visit(p)
		}
		s.mu.Unlock()
	}
}

func (k *keyed) full() bool { return k.live.Snapshot() == k.live.Capacity() }
