package protocol

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"time"
)

// A sweeper deletes the keys that no lease will: orphans, and members' keys that
// somebody has put again without their lease. Every member sweeps, and each deletion
// is guarded by the key's revision, so it does not matter who is first.
type sweeper struct {
	leftovers map[string]*leftover // by key
	busy      bool                 // a call is in flight; one at a time spares a store that has just lost all leases
	former    int64                // the lease that the member last lost
}

// A leftover is a key to delete once nobody can be using the units that it claims.
type leftover struct {
	revision int64
	seen     time.Duration // when the member first saw it at that revision
	next     time.Duration // the earliest time for another call about it
	ask      time.Duration // the earliest time for another Age
	free     bool          // the store's answer to an Age showed that its units are free
	ttl      time.Duration // of an orphan's member; 0 for a key without a lease
}

// call returns the next call, if one is due. claimed says that the member's present
// key claims all that it holds, so that its former shadow is no longer needed.
func (s *sweeper) call(now, ttl time.Duration, view *View, orphans []orphan, claimed bool) (Call, bool) {
	known := maps.Clone(s.leftovers)
	clear(s.leftovers)
	note := func(key string, revision int64) *leftover {
		l := known[key]
		if l == nil || l.revision != revision {
			l = &leftover{revision: revision, seen: now}
		}
		s.leftovers[key] = l
		return l
	}
	var due Call
	offer := func(l *leftover, c Call) {
		if now >= l.next && (due.Key == "" || due.Kind == Age && c.Kind == Sweep) {
			due, due.Guard = c, l.revision
		}
	}

	// An orphan's member stops within one of its TTLs of its last renewal, even if it
	// hears nothing more. That renewal came before the key went, and so before the orphan
	// was first seen. The stopwatch can show that it came much earlier.
	for _, o := range orphans {
		key := ShadowKey(o.lease)
		l := note(key, o.revision)
		l.ttl = cmp.Or(time.Duration(o.TTL)*time.Second, ttl)
		switch {
		case l.free || now-l.seen >= l.ttl || o.lease == s.former && claimed:
			offer(l, Call{Kind: Sweep, Key: key, Stopwatch: o.Stopwatch})
		case o.Stopwatch != 0 && now >= l.ask:
			offer(l, Call{Kind: Age, Key: key, Lease: o.Stopwatch})
		}
	}
	// A member attaches its key again by itself, but one of the first release does so only
	// with its next write, and has no shadow. So a key stays while its lease is alive.
	for i := range view.records {
		lease, r := view.records[i].key, &view.records[i].value
		if r.lease != 0 {
			continue
		}
		key := MemberKey(lease)
		switch l := note(key, r.revision); {
		case l.free:
			offer(l, Call{Kind: Sweep, Key: key})
		case now-l.seen >= ttl && now >= l.ask:
			offer(l, Call{Kind: Age, Key: key, Lease: lease})
		}
	}

	if s.busy || due.Key == "" {
		return Call{}, false
	}
	s.busy, due.Timeout = true, min(ttl/2, firstTimeout)
	return due, true
}

// replied takes the end of an Age or a Sweep.
func (s *sweeper) replied(now time.Duration, c Call, r Reply) {
	s.busy = false
	l := s.leftovers[c.Key]
	if l == nil || l.revision != c.Guard {
		return
	}
	switch ended := errors.Is(r.Err, ErrNoLease); {
	case c.Kind == Sweep, r.Err != nil && !ended:
		l.next = now + retryAfter
	case l.ttl == 0:
		l.free, l.ask = ended, now+time.Second
	case ended: // whatever ended the member's lease may have ended its stopwatch too
		l.ask = math.MaxInt64
	default:
		// The store counts in whole seconds, so the age may be a second more than it says.
		l.free, l.ask = r.Age >= l.ttl, now+max(l.ttl-r.Age-time.Second, retryAfter)
	}
}
