package bulkhead

import (
	"maps"
	"slices"
	"strings"

	"github.com/permitgate/permitgate/internal/sched"
)

const (
	smallMap    = 8   // entries; a map that never had more is not worth shrinking
	maxSpareKey = 256 // bytes; a longer key is not kept once it is idle
)

// A shard is the partitions of some of a keyed table's keys, with the lock that they share.
//
// Most keys are in use only for the length of a call, so a shard seldom has two at once.
// One key therefore lives in the shard itself, where it comes and goes with no map and no
// allocation. Only the others are in a map.
type shard struct {
	_     [cacheLine]byte
	table *keyed
	mu    sched.Mutex

	resident    partition // in use if it is listed
	residentKey []byte    // each resident's key is copied into this one buffer
	prepaid     bool      // the table counts the resident even while it is idle; see keyCount

	others map[string]*partition
	peak   int        // the most entries that this map has had
	spare  *partition // unlisted, and kept to save the map's next key making one

	standIns []*partition // idle; for keys whose terms are being asked for again
}

// find returns nil if the key is not in use.
func (s *shard) find(key string) *partition {
	if s.resident.listed && string(s.residentKey) == key {
		return &s.resident
	}
	return s.others[key]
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

// unlisted returns the partition that a key which is not in use would get.
func (s *shard) unlisted(key string, t terms) *partition {
	p := &s.resident
	if p.listed || len(key) > maxSpareKey {
		if s.spare == nil {
			s.spare = &partition{bulkhead: s.table.bulkhead, mu: &s.mu, shard: s}
		}
		p = s.spare
	}
	p.terms = t
	return p
}

// add lists a partition from unlisted, unless too many keys are in use. It copies the key,
// which may be a slice of something large, such as a request: other callers may keep the
// partition for long after this one has gone.
func (s *shard) add(key string, p *partition) bool {
	if !s.isPrepaid(p) && s.table.count.slots.Admit() != nil {
		return false
	}
	p.listed = true
	if p == &s.resident {
		s.residentKey = append(s.residentKey[:0], key...)
		return true
	}
	if p.key != key {
		p.key = strings.Clone(key)
	}
	if s.others == nil {
		s.others = map[string]*partition{}
	}
	s.others[p.key], s.spare = p, nil
	s.peak = max(s.peak, len(s.others))
	return true
}

func (s *shard) remove(p *partition) {
	if !p.listed {
		return
	}
	p.listed = false
	if !s.isPrepaid(p) {
		s.table.count.slots.Release()
	}
	if p == &s.resident {
		return
	}
	delete(s.others, p.key)
	if s.spare = p; len(p.key) > maxSpareKey {
		p.key = ""
	}
	// A map keeps the size of its peak, and so does its clone.
	if s.peak > smallMap && len(s.others) <= s.peak/4 {
		s.others, s.peak = maps.Collect(maps.All(s.others)), len(s.others)
	}
}

func (s *shard) isPrepaid(p *partition) bool { return s.prepaid && p == &s.resident }

// each visits the listed partitions and the stand-ins, under the lock.
func (s *shard) each(visit func(*partition)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resident.listed {
		visit(&s.resident)
	}
	for _, p := range s.others {
		visit(p)
	}
	for _, p := range s.standIns {
		visit(p)
	}
}
