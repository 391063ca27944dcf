package bulkhead

import (
	"fmt"
	"hash/maphash"
)

const cacheLine = 64 // bytes

// keyed is the table with a partition for each key in use. Keys are spread over
// shards. Calls in different shards share only the count of those keys, which most of
// them do not write: see keyCount.
type keyed struct {
	bulkhead *Bulkhead
	seed     maphash.Seed
	count    keyCount
	errFull  error
	shards   [shards]shard
}

func newKeyed(b *Bulkhead) (*keyed, error) {
	maxKeys := b.config.partitions
	k := &keyed{bulkhead: b, seed: maphash.MakeSeed(), errFull: fmt.Errorf("%w: the limit is %d", ErrTooManyKeys, maxKeys)}
	for i := range k.shards {
		s := &k.shards[i]
		s.table, s.resident = k, partition{bulkhead: b, mu: &s.mu, shard: s}
	}
	return k, k.count.start(maxKeys, &k.shards)
}

func (k *keyed) lock(key string) (*partition, error) {
	s := &k.shards[shardOf(k.seed, key)]
	s.mu.Lock()
	p := s.find(key)
	var t terms
	if p == nil && k.bulkhead.config.hasTerms() {
		s.mu.Unlock()
		var err error
		if t, err = s.askAndLock(key); err != nil {
			return nil, err
		}
		p = s.find(key)
	}
	switch {
	case p != nil:
		return p, nil
	case k.count.mightRefuseWrongly():
		s.mu.Unlock()
		k.count.makeExact(&k.shards)
		return k.lock(key)
	}
	return s.unlisted(key, t), nil
}

func (k *keyed) each(visit func(*partition)) {
	for i := range k.shards {
		k.shards[i].each(visit)
	}
}
