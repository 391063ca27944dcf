// Package protocol is one member's part in sharing a limit: a state machine with
// no goroutine, no clock and no I/O. docs/cluster.md explains it.
//
// Its driver feeds it events ([Machine.Loaded], [Machine.Replied], [Machine.Changed],
// [Machine.Leave] and the like), and after them takes three steps in order:
//
//  1. [Machine.Decide] gives the share, which the driver applies to the gate.
//  2. The driver reads how many units are held. Any sooner, and an admission could
//     slip in between the reading and the shrink.
//  3. [Machine.Calls] gives the calls to make, and never gives up held units.
//
// Times are durations since the machine was made.
package protocol

import (
	"cmp"
	"errors"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// A Machine is one member's state.
//
// The limit holds because of two rules about verified. It never exceeds the share
// in the member's key, whichever of the writes in flight land. And it only grows
// to what fits beside the other keys and the orphans in the transaction that raised
// that share. So of two members that grow, the later sees the claim of the earlier.
type Machine struct {
	view    View
	orphans []orphan // the view's, as of the last Decide
	limit   Limit    // the view's, or the last known while it has none
	number  number
	lease   lease
	feed    feed
	sweeper sweeper

	verified int64 // units that the member may use
	joined   bool  // a write was acknowledged since the lease or the key was last in doubt
	written  int64 // the revision of the last acknowledged write under this lease
	unsure   bool  // the last write was not acknowledged, and may yet land

	demand demand
	pin    pin
	turn   turn
	pace   pace
	intent intent // as of the last Decide
	health health

	leaving bool   // the gate is closed
	drained bool   // and nothing is held
	left    bool   // and the lease is gone, or not worth waiting for
	failure string // of the latest call about the lease or the member's key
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
	// Hopeless says that the member has been cut off, or unable to write, for so long
	// that callers should not wait for a bigger share.
	Hopeless bool

	Limit      int64
	Members    int
	Unreadable error  // if set, Share is 0
	Stall      string // why a member that has joined cannot get its share, if it cannot
	Failure    string // what the latest call failed with, if it did
}

// New returns a machine that has just read view. asked is its number in Join.
func New(asked int64, ttl time.Duration, view View) *Machine {
	return &Machine{
		view: view, limit: Limit{Units: asked, Joined: asked}, number: newNumber(asked, &view),
		lease: noLease(ttl), sweeper: sweeper{leftovers: map[string]*leftover{}}, pin: pin{patience: leastPatience},
	}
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
		_, heaviest := m.demand.peak(m.limit.Units)
		m.turn.note(now, l.Admitted, heaviest)
	} else {
		m.turn = turn{place: m.turn.place}
	}
}

// Leave says that the gate is closed. The member gives its units up as they are
// released, and then its lease.
func (m *Machine) Leave() { m.leaving = true }

// Left reports whether the machine has nothing more to do, and whether its lease
// is gone rather than left to expire.
func (m *Machine) Left() (left, revoked bool) { return m.left, m.lease.id == 0 }

// Replied takes the end of a call.
func (m *Machine) Replied(now time.Duration, c Call, r Reply) {
	switch c.Kind {
	case Read:
		m.feed.read(r)
	case Age, Sweep:
		m.sweeper.replied(now, c, r)
	default:
		if c.Lease == m.lease.id { // otherwise it is about a lease that the member has since lost
			m.repliedAboutLease(now, c, r)
		}
		return
	}
	if c.Kind != Age && r.Err == nil {
		m.Saw(c.stamp, r.View)
	}
}

func (m *Machine) repliedAboutLease(now time.Duration, c Call, r Reply) {
	if c.Kind == Grant || c.Kind == Write {
		m.lease.ended(r.Err)
	}
	if c.Kind == Write && !errors.Is(r.Err, ErrNoLease) {
		m.health.wrote(now, m.lease.ttl, c, r.Err)
	}
	m.failure = ""
	switch {
	case errors.Is(r.Err, ErrNoLease), r.Err == nil && c.Kind == Revoke:
		m.loseLease()
	case r.Err != nil:
		m.failure, m.pace.hurry = r.Err.Error(), 0
		m.left = m.left || m.drained && now >= m.lease.deadline()
	case c.Kind == Grant:
		m.lease = lease{id: r.Lease, stopwatch: r.Stopwatch, ttl: r.TTL, confirmed: c.sent, asked: c.sent}
	case c.Kind == Renew:
		m.lease.confirmed = max(m.lease.confirmed, c.sent)
	case c.Kind == Write:
		m.wrote(c, r)
	}
}

func (m *Machine) wrote(c Call, r Reply) {
	if current := m.Saw(c.stamp, r.View); !current || !r.Stored {
		return
	}
	m.joined, m.unsure, m.written = true, false, r.View.revision
	if r.View.Err() == nil {
		others, _ := r.View.members(m.lease.id, plan.Member{})
		free := plan.Unclaimed(usable(r.View.limit.value.Units, r.View.orphans()), others)
		m.verified = max(m.verified, min(c.Record.Share, free))
	}
}

func (m *Machine) loseLease() {
	m.sweeper.former, m.lease = m.lease.id, noLease(m.lease.ttl)
	m.verified, m.joined, m.written = 0, false, 0
}

// checkClaim ends the member's use of its share unless the store is sure to have its claim.
func (m *Machine) checkClaim(now time.Duration) {
	switch own := m.view.records.get(m.lease.id); {
	case m.lease.ending: // the revocation deletes the key first, and must be repeated until the lease has gone too
	case m.written != 0 && own.revision == 0:
		m.loseLease() // it has ended, or an operator deleted the key
	case own.revision < m.written:
		// The store was restored to an older claim, so others may be given these units.
		m.verified, m.joined, m.written = 0, false, 0
	default:
		m.verified = min(m.verified, own.value.Share) // only an outsider's write makes a difference
	}
	if !m.lease.trusted(now) {
		m.verified, m.joined = 0, false
	}
}

// Decide returns the status, and settles what Calls will write.
func (m *Machine) Decide(now time.Duration) Status {
	m.checkClaim(now)
	if limit := m.view.limit.value; limit.Units != 0 {
		m.limit = limit
		m.number.note(&m.view, m.joined)
	}
	m.orphans = m.view.orphans()
	units, members := usable(m.limit.Units, m.orphans), len(m.view.records)
	if units != m.intent.units || members != m.intent.members {
		m.pace.hurry = now + hurryFor
	}
	unreadable := m.view.Err()
	m.intent = m.intend(now, units, unreadable != nil)
	m.intent.units, m.intent.members = units, members

	// What orphans hold back counts as due, so that one which never goes is noticed.
	demand, _ := m.demand.peak(m.limit.Units)
	m.health.note(now, m.joined, m.verified, min(demand, m.intent.Target+m.limit.Units-units))
	return Status{
		Joined: m.joined, Share: min(m.verified, m.intent.Target), Deadline: m.lease.deadline(),
		Hurry:    m.intent.Seated && m.intent.anyInLine && m.pin.units == 0,
		Hopeless: m.health.hopeless(now, m.lease.ttl),
		Limit:    m.limit.Units, Members: members, Unreadable: unreadable,
		Stall: m.health.stall(now, m.lease.ttl), Failure: cmp.Or(m.failure, m.health.writeFailure),
	}
}
