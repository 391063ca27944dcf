package bulkhead

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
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

	standIns []*partition // idle; for keys whose terms are being asked for again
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
	s := &k.shards[shardOf(k.seed, key)]
	s.mu.Lock()
	p := s.parts[key]
	var t terms
	if p == nil && k.bulkhead.config.hasTerms() {
		s.mu.Unlock()
		var err error
		if t, err = s.askAndLock(key); err != nil {
			return nil, err
		}
		p = s.parts[key]
	}
	if p == nil {
		p = s.unlisted(t)
	}
	return p, nil
}

// askAndLock returns terms that no Refresh has outdated. It takes the lock unless
// it fails or panics.
func (s *shard) askAndLock(key string) (terms, error) {
	b := s.table.bulkhead
	t, err := b.config.termsOf(key, b.refreshesBegun())
	if err != nil {
		return t, err
	}
	s.mu.Lock()
	if t.asOf == b.refreshesBegun() {
		return t, nil
	}

	// A Refresh may have been through this shard meanwhile. Asking until none has
	// could take for ever, so the key gets a stand-in that the next ones will find.
	standIn, answered := &partition{bulkhead: b, shard: s, key: key}, false
	s.standIns = append(s.standIns, standIn)
	s.mu.Unlock()
	withdraw := func() { s.standIns = slices.DeleteFunc(s.standIns, func(p *partition) bool { return p == standIn }) }
	defer func() {
		if !answered {
			s.mu.Lock()
			withdraw()
			s.mu.Unlock()
		}
	}()
	if t, err = b.config.termsOf(key, b.refreshesBegun()); err != nil {
		return t, err
	}
	answered = true
	s.mu.Lock()
	withdraw()
	standIn.terms.update(t)
	return standIn.terms, nil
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
		for _, p := range s.standIns {
			visit(p)
		}
		s.mu.Unlock()
	}
}

func (k *keyed) full() bool { return k.live.Snapshot() == k.live.Capacity() }
