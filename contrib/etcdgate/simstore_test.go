package etcdgate

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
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
	// lateness is how long after its TTL a lease ends. etcd's is up to half a second.
	lateness time.Duration
	onChange func() // called under mu
}

type simLease struct {
	ttl    time.Duration
	expiry *time.Timer
}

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
	close(s.changed)
	s.changed = make(chan struct{})
	if s.onChange != nil {
		s.onChange()
	}
}

func (s *simStore) put(key, value string) {
	s.locked(func() { s.commit(protocol.Entry{Key: key, Value: value}) })
}

func (s *simStore) delete(keys ...string) {
	var changes []protocol.Entry
	for _, key := range keys {
		changes = append(changes, protocol.Entry{Key: key, Deleted: true})
	}
	s.locked(func() { s.commit(changes...) })
}

func (s *simStore) keyNames() (names []string) {
	s.locked(func() { names = slices.Sorted(maps.Keys(s.keys)) })
	return names
}

func (s *simStore) String() (text string) {
	for _, key := range s.keyNames() {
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
			l.expiry.Reset(l.ttl + time.Second)
		}
	})
}

func (s *simStore) view() protocol.View {
	return protocol.NewView(s.revision, slices.Collect(maps.Values(s.keys)))
}

// totals reads the stored values without the protocol's decoder.
func (s *simStore) totals() (limit, claimed int64) {
	for _, e := range s.keys {
		var v struct{ Limit, Share int64 }
		_ = json.Unmarshal([]byte(e.Value), &v) // a corrupt value claims nothing
		limit, claimed = limit+v.Limit, claimed+v.Share
	}
	return limit, claimed
}

func (s *simStore) endLease(id int64) {
	if l := s.leases[id]; l != nil {
		l.expiry.Stop()
		delete(s.leases, id)
		if key := protocol.MemberKey(id); s.keys[key].Revision != 0 {
			s.commit(protocol.Entry{Key: key, Deleted: true})
		}
	}
}

func (s *simStore) serve(c protocol.Call) (r protocol.Reply) {
	lease, key := s.leases[c.Lease], protocol.MemberKey(c.Lease)
	switch {
	case c.Kind == protocol.Grant:
		s.lastLease++
		id, ttl := s.lastLease, max(c.TTL, 2*time.Second)
		s.leases[id] = &simLease{ttl, time.AfterFunc(ttl+s.lateness, func() { s.locked(func() { s.endLease(id) }) })}
		return protocol.Reply{Lease: id, TTL: ttl}
	case c.Kind == protocol.Write && s.keys[key].Revision != c.Guard:
		s.writes++
		return protocol.Reply{View: s.view()}
	case lease == nil:
		return protocol.Reply{Err: protocol.ErrNoLease}
	case c.Kind == protocol.Renew:
		lease.expiry.Reset(lease.ttl + s.lateness)
	case c.Kind == protocol.Revoke:
		s.endLease(c.Lease)
	case c.Kind == protocol.Write:
		s.writes++
		changes := []protocol.Entry{{Key: key, Value: protocol.EncodeMember(c.Record)}}
		if s.keys[protocol.LimitKey].Revision == 0 {
			changes = append(changes, protocol.Entry{Key: protocol.LimitKey, Value: protocol.EncodeLimit(c.Limit)})
		}
		s.commit(changes...)
		return protocol.Reply{Stored: true, View: s.view()}
	}
	return r
}

// A link is one member's way to the store.
type link struct {
	store *simStore
	life  context.Context // of the simulation, which a request can outlive its caller in

	mu     sync.Mutex
	random *rand.Rand
	faults faults
	// loseRenewals is how many of the next renewals vanish.
	loseRenewals int
}

// faults are what a link does to messages. Each is delayed on its own, so they overtake each other.
type faults struct {
	cut         bool          // nothing gets through
	delay       time.Duration // each way, at most, on top of a millisecond
	lostCalls   float64       // the chance that a request vanishes
	lostReplies float64
	lateCalls   float64 // the chance that a request fails at once, and takes effect later
	deaf        bool    // watches report nothing
}

var errSimulated = errors.New("simulated failure")

func (l *link) set(f faults) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.faults = f
}

// draw returns the faults, a delay and a number to compare with their chances.
func (l *link) draw() (faults, time.Duration, float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.faults, time.Millisecond + time.Duration(l.random.Int64N(int64(l.faults.delay+time.Millisecond))), l.random.Float64()
}

func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

func (l *link) exchange(ctx context.Context, serve func() protocol.Reply) protocol.Reply {
	replies := make(chan protocol.Reply, 1)
	go func() {
		f, delay, dice := l.draw()
		if f.cut || dice < f.lostCalls {
			return
		}
		late := 1-dice < f.lateCalls
		if late {
			replies <- protocol.Reply{Err: errSimulated}
			delay += time.Duration(delay.Microseconds()%1000) * time.Millisecond
		}
		var r protocol.Reply
		if sleep(l.life, delay) {
			l.store.locked(func() { r = serve() })
		}
		if f, delay, dice = l.draw(); !late && !f.cut && dice >= f.lostReplies && sleep(l.life, delay) {
			replies <- r
		}
	}()
	select {
	case r := <-replies:
		return r
	case <-ctx.Done():
		return protocol.Reply{Err: ctx.Err()}
	}
}

func (l *link) read(ctx context.Context) (protocol.View, error) {
	r := l.exchange(ctx, func() protocol.Reply { return protocol.Reply{View: l.store.view()} })
	return r.View, r.Err
}

func (l *link) call(ctx context.Context, c protocol.Call) protocol.Reply {
	l.mu.Lock()
	lost := c.Kind == protocol.Renew && l.loseRenewals > 0
	if lost {
		l.loseRenewals--
	}
	l.mu.Unlock()
	if lost {
		<-ctx.Done()
		return protocol.Reply{Err: ctx.Err()}
	}
	return l.exchange(ctx, func() protocol.Reply { return l.store.serve(c) })
}

func (l *link) setLimit(ctx context.Context, limit, guard int64) protocol.Reply {
	return l.exchange(ctx, func() protocol.Reply {
		stored := l.store.keys[protocol.LimitKey].Revision == guard
		if stored {
			l.store.commit(protocol.Entry{Key: protocol.LimitKey, Value: protocol.EncodeLimit(limit)})
		}
		return protocol.Reply{Stored: stored, View: l.store.view()}
	})
}

func (l *link) watch(ctx context.Context, after int64, report func([]protocol.Entry)) {
	for s := l.store; ; {
		s.mu.Lock()
		first, _ := slices.BinarySearchFunc(s.log, after+1, func(e protocol.Entry, revision int64) int { return int(e.Revision - revision) })
		changes, changed, compacted := s.log[first:], s.changed, after < s.compacted
		s.mu.Unlock()
		if compacted {
			return
		}
		if len(changes) == 0 {
			select {
			case <-changed:
				continue
			case <-ctx.Done():
				return
			}
		}
		f, delay, _ := l.draw()
		if f.cut || f.deaf {
			delay = 100 * time.Millisecond
		}
		if !sleep(ctx, delay) {
			return
		}
		if !f.cut && !f.deaf {
			report(changes)
			after = changes[len(changes)-1].Revision
		}
	}
}
