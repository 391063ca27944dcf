package etcdgate

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// A simStore is etcd as far as the protocol depends on it, for a synctest bubble.
type simStore struct {
	mu        sync.Mutex
	revision  int64
	keys      map[string]protocol.Entry
	leases    map[int64]*simLease
	lastLease int64
	log       []protocol.Entry // the changes since the last compaction
	compacted int64
	changed   chan struct{} // closed and replaced at each change
	writes    int
	full      bool // out of space: it grants no lease and stores no key
	// lateness is how long after its TTL a lease ends. etcd's is up to half a second.
	lateness time.Duration
	onChange func() // called under mu
}

type simLease struct {
	ttl     time.Duration
	renewed time.Time
	expiry  *time.Timer
}

var errNoSpace = errors.New("database space exceeded")

func newSimStore() *simStore {
	return &simStore{revision: 1, keys: map[string]protocol.Entry{}, leases: map[int64]*simLease{}, changed: make(chan struct{})}
}

func (s *simStore) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// commit makes the changes as one revision.
func (s *simStore) commit(changes ...protocol.Entry) {
	s.revision++
	for _, e := range changes {
		e.Revision = s.revision
		if s.keys[e.Key] = e; e.Deleted {
			delete(s.keys, e.Key)
		}
		s.log = append(s.log, e)
	}
	s.announce()
}

func (s *simStore) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
	if s.onChange != nil {
		s.onChange()
	}
}

func (s *simStore) put(key, value string) {
	s.locked(func() { s.commit(protocol.Entry{Key: key, Value: value}) })
}

func (s *simStore) delete(keys ...string) { s.locked(func() { s.remove(keys...) }) }

func (s *simStore) allKeyNames() (names []string) {
	s.locked(func() { names = slices.Sorted(maps.Keys(s.keys)) })
	return names
}

// keyNames leaves out the shadows.
func (s *simStore) keyNames() []string {
	return slices.DeleteFunc(s.allKeyNames(), func(key string) bool { return !strings.HasPrefix(key, "/") })
}

func (s *simStore) get(key string) (e protocol.Entry) {
	s.locked(func() { e = s.keys[key] })
	return e
}

func (s *simStore) leaseCount() (n int) {
	s.locked(func() { n = len(s.leases) })
	return n
}

func (s *simStore) String() (text string) {
	for _, key := range s.allKeyNames() {
		s.locked(func() { text += key + " " + s.keys[key].Value + "\n" })
	}
	return text
}

func (s *simStore) writeCount() (n int) {
	s.locked(func() { n = s.writes })
	return n
}

// compact drops the history, which ends the watches that are behind.
func (s *simStore) compact() {
	s.locked(func() { s.log, s.compacted = nil, s.revision })
}

// elect gives every lease its whole TTL again, as a new leader does.
func (s *simStore) elect() {
	s.locked(func() {
		for _, l := range s.leases {
			l.renewed = time.Now().Add(time.Second)
			l.expiry.Reset(l.ttl + time.Second)
		}
	})
}

func (s *simStore) view() protocol.View {
	return protocol.NewView(s.revision, slices.Collect(maps.Values(s.keys)))
}

// totals reads the stored values without the protocol's decoder. A member's key and its
// shadow end in the same digits, and are one claim.
func (s *simStore) totals() (limit, claimed int64) {
	claims := map[string]int64{}
	for key, e := range s.keys {
		var v struct{ Limit, Share int64 }
		_ = json.Unmarshal([]byte(e.Value), &v) // a corrupt value claims nothing
		if key == protocol.LimitKey {
			limit = v.Limit
		}
		id := key[strings.LastIndex(key, "/"):]
		claims[id] = max(claims[id], v.Share)
	}
	for _, share := range claims {
		claimed += share
	}
	return limit, claimed
}

func (s *simStore) setFull(full bool) { s.locked(func() { s.full = full }) }

// detach puts the key again as it is, but with no lease, as an operator's put does.
func (s *simStore) detach(key string) {
	s.locked(func() {
		if e, has := s.keys[key]; has {
			s.commit(protocol.Entry{Key: key, Value: e.Value})
		}
	})
}

// endLeases ends the members' leases early, as a leader does that wakes from a pause.
// An operator who revokes all leases ends the stopwatches too.
func (s *simStore) endLeases(stopwatchesToo bool) {
	s.locked(func() {
		for _, id := range slices.Sorted(maps.Keys(s.leases)) {
			if stopwatchesToo || s.leases[id].ttl < protocol.StopwatchRuns {
				s.endLease(id)
			}
		}
	})
}

// backUp returns a function that restores the store to its present state. As with etcd,
// the leases start their TTLs again, and a bump raises the revision and ends all watches.
func (s *simStore) backUp() (restore func(bump int64)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	revision, keys, leases := s.revision, maps.Clone(s.keys), maps.Clone(s.leases)
	return func(bump int64) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, l := range s.leases {
			l.expiry.Stop()
		}
		clear(s.leases)
		for id, l := range leases {
			s.startLease(id, l.ttl)
		}
		s.revision, s.keys, s.log, s.compacted = revision+bump, maps.Clone(keys), nil, revision+bump
		s.announce()
	}
}

func (s *simStore) grant(ttl time.Duration) int64 {
	s.lastLease++
	s.startLease(s.lastLease, ttl)
	return s.lastLease
}

func (s *simStore) startLease(id int64, ttl time.Duration) {
	s.leases[id] = &simLease{ttl, time.Now(), time.AfterFunc(ttl+s.lateness, func() { s.locked(func() { s.endLease(id) }) })}
}

func (s *simStore) renew(id int64) {
	if l := s.leases[id]; l != nil {
		l.renewed = time.Now()
		l.expiry.Reset(l.ttl + s.lateness)
	}
}

func (s *simStore) endLease(id int64) {
	if l := s.leases[id]; l != nil {
		l.expiry.Stop()
		delete(s.leases, id)
		if key := protocol.MemberKey(id); s.keys[key].Lease == id {
			s.remove(key)
		}
	}
}

// remove deletes those of the keys that exist, as one revision.
func (s *simStore) remove(keys ...string) {
	var changes []protocol.Entry
	for _, key := range keys {
		if _, has := s.keys[key]; has {
			changes = append(changes, protocol.Entry{Key: key, Deleted: true})
		}
	}
	if len(changes) > 0 {
		s.commit(changes...)
	}
}

func (s *simStore) serve(c protocol.Call) (r protocol.Reply) {
	lease := s.leases[c.Lease]
	if s.full && (c.Kind == protocol.Grant || c.Kind == protocol.Write) {
		return protocol.Reply{Err: errNoSpace}
	}
	switch c.Kind {
	case protocol.Grant:
		ttl := max(c.TTL, 2*time.Second)
		return protocol.Reply{Stopwatch: s.grant(ttl + protocol.StopwatchRuns), Lease: s.grant(ttl), TTL: ttl}
	case protocol.Read:
		return protocol.Reply{View: s.view()}
	case protocol.Write:
		return s.write(c)
	case protocol.Sweep:
		if r.Stored = s.keys[c.Key].Revision == c.Guard; r.Stored {
			s.remove(c.Key)
			s.endLease(c.Stopwatch)
		}
		r.View = s.view()
		return r
	case protocol.Renew:
		s.renew(c.Stopwatch)
		s.renew(c.Lease)
	case protocol.Revoke:
		s.remove(protocol.MemberKey(c.Lease), protocol.ShadowKey(c.Lease))
		s.endLease(c.Lease)
		s.endLease(c.Stopwatch)
	case protocol.Age:
		if lease != nil { // rounded as etcdStore's is
			r.Age = max(time.Since(lease.renewed)-1, 0).Truncate(time.Second)
		}
	}
	if lease == nil {
		r.Err = protocol.ErrNoLease
	}
	return r
}

func (s *simStore) write(c protocol.Call) protocol.Reply {
	key := protocol.MemberKey(c.Lease)
	stored := s.keys[key].Revision == c.Guard
	if stored && s.leases[c.Lease] == nil {
		return protocol.Reply{Err: protocol.ErrNoLease}
	}
	if s.writes++; stored {
		changes := []protocol.Entry{{Key: key, Value: c.Record.Encode(), Lease: c.Lease}, {Key: protocol.ShadowKey(c.Lease), Value: c.Shadow().Encode()}}
		if s.keys[protocol.LimitKey].Revision == c.LimitGuard {
			changes = append(changes, protocol.Entry{Key: protocol.LimitKey, Value: c.Limit.Encode()})
		}
		s.commit(changes...)
	}
	return protocol.Reply{Stored: stored, View: s.view()}
}
