// Package protocol is one member's part in sharing a limit: a state machine with
// no goroutine, no clock and no I/O. docs/cluster.md explains it.
//
// Its driver feeds it events ([Machine.Loaded], [Machine.Read], [Machine.Changed],
// [Machine.Replied], [Machine.Leave]), and after them takes three steps in order:
//
//  1. [Machine.Decide] gives the share, which the driver applies to the gate.
//  2. The driver reads how many units are held. Any sooner, and an admission could
//     slip in between the reading and the shrink.
//  3. [Machine.Calls] gives the calls to make, and never gives up held units.
//
// Times are durations since the machine was made.
package protocol

import (
	"errors"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// A Machine is one member's state.
//
// The limit holds because of two rules about verified. It never exceeds the share
// in the member's key, whichever of the writes in flight land. And it only grows
// to what fits beside the other keys in the transaction that raised that share.
// So of two members that grow, the later sees the claim of the earlier.
type Machine struct {
	view  View
	limit int64 // the view's, or the last known while it has none
	lease lease

	verified int64 // units that the member may use
	joined   bool  // a write was acknowledged since the lease was last in doubt
	written  int64 // the revision of the last acknowledged write under this lease
	unsure   bool  // the last write was not acknowledged, and may yet land

	demand demand
	pin    pin
	turn   turn
	pace   pace
	intent intent // as of the last Decide

	leaving bool   // the gate is closed
	drained bool   // and nothing is held
	left    bool   // and the lease is gone, or not worth waiting for
	failure string // of the latest call
}

// A Status is what the member should do now.
type Status struct {
	// Joined says that the member may use Share, until Deadline.
	Joined   bool
	Share    int64
	Deadline time.Duration
	// Hurry says that others wait for their turn while this member has its own, so a
	// heavy caller must be served before any light one. It ends if the holders that are
	// in that caller's way turn out to be stuck.
	Hurry bool

	Limit      int64
	Members    int
	Unreadable error  // if set, Share is 0
	Failure    string // what the latest call failed with, if it did
}

// New returns a machine that has seen view. It proposes limit if there is none.
func New(limit int64, ttl time.Duration, view View) *Machine {
	m := &Machine{limit: limit, lease: noLease(ttl), pin: pin{patience: leastPatience}}
	m.Read(view)
	return m
}

// Loaded takes the load of one [Tick].
func (m *Machine) Loaded(now time.Duration, l Load) {
	m.demand.add(l)
	if m.pace.allows(now, reversible) {
		m.demand.dropIfStopped(l)
	}
	in := m.intent
	m.pin.note(now, l, m.joined && (l.Held > in.Target || in.anyInLine), in.anyInLine)
	if in.Seated {
		_, heaviest := m.demand.peak(m.limit)
		m.turn.note(now, l.Admitted, heaviest)
	} else {
		m.turn = turn{place: m.turn.place}
	}
}

// Read takes a view, and keeps it unless it has a later one.
func (m *Machine) Read(view View) {
	if view.revision >= m.view.revision {
		m.view = view
	}
}

// Changed takes what a watch reports. The watch must follow on from a view given to Read.
func (m *Machine) Changed(changes []Entry) { m.view.apply(changes) }

// Leave says that the gate is closed. The member gives its units up as they are
// released, and then its lease.
func (m *Machine) Leave() { m.leaving = true }

// Left reports whether the machine has nothing more to do, and whether its lease
// is gone rather than left to expire.
func (m *Machine) Left() (left, revoked bool) { return m.left, m.lease.id == 0 }

// Replied takes the end of a call.
func (m *Machine) Replied(now time.Duration, c Call, r Reply) {
	if c.Lease != m.lease.id {
		return // about a lease that the member has since lost
	}
	if c.Kind == Grant || c.Kind == Write {
		m.lease.ended(r.Err)
	}
	m.failure = ""
	switch {
	case errors.Is(r.Err, ErrNoLease), r.Err == nil && c.Kind == Revoke:
		m.loseLease()
	case r.Err != nil:
		m.failure, m.pace.hurry = r.Err.Error(), 0
		m.left = m.left || m.drained && now >= m.lease.deadline()
	case c.Kind == Grant:
		m.lease = lease{id: r.Lease, key: MemberKey(r.Lease), ttl: r.TTL, confirmed: c.sent, asked: c.sent}
	case c.Kind == Renew:
		m.lease.confirmed = max(m.lease.confirmed, c.sent)
	case c.Kind == Write:
		m.wrote(c, r)
	}
}

func (m *Machine) wrote(c Call, r Reply) {
	if r.Stored {
		m.joined, m.unsure, m.written = true, false, r.View.revision
		if r.View.Err() == nil {
			limit, _ := r.View.Limit()
			others, _ := r.View.members(m.lease.key, plan.Member{})
			m.verified = max(m.verified, min(c.Record.Share, plan.Unclaimed(limit, others)))
		}
	}
	if r.View.revision < c.seen {
		m.view = View{} // the store has started again from an earlier state
	}
	m.Read(r.View)
}

func (m *Machine) loseLease() {
	m.lease = noLease(m.lease.ttl)
	m.verified, m.joined, m.written = 0, false, 0
}

// Decide returns the status, and settles what Calls will write.
func (m *Machine) Decide(now time.Duration) Status {
	own := m.view.get(m.lease.key)
	if m.written != 0 && own.revision == 0 {
		m.loseLease() // it expired, or an operator deleted the key
	}
	if !m.lease.trusted(now) {
		m.verified, m.joined = 0, false
	}
	m.verified = min(m.verified, own.member.Share) // only an outsider's write makes a difference

	limit, _ := m.view.Limit()
	members := m.view.count()
	if limit != 0 && limit != m.limit || members != m.intent.members {
		m.pace.hurry = now + hurryFor
	}
	if limit != 0 {
		m.limit = limit
	}
	unreadable := m.view.Err()
	m.intent = m.intend(now, own, unreadable != nil)
	m.intent.members = members
	return Status{
		Joined: m.joined, Share: min(m.verified, m.intent.Target), Deadline: m.lease.deadline(),
		Hurry: m.intent.Seated && m.intent.anyInLine && m.pin.units == 0,
		Limit: m.limit, Members: members, Unreadable: unreadable, Failure: m.failure,
	}
}
