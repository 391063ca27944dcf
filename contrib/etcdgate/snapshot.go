package etcdgate

import (
	"errors"
	"fmt"
	"time"

	"github.com/permitgate/permitgate"
)

// A Snapshot is a member's state. Fields may be added, so name those that you set.
type Snapshot struct {
	// Snapshot is the local gate's. Its Capacity is the member's share.
	permitgate.Snapshot
	// Limit and Members are as last heard from etcd.
	Limit   int64
	Members int
	// Err is nil while the member takes part in the plan. Otherwise it matches
	// [ErrCutOff], [ErrStalled], [ErrUnreadable] or permitgate.ErrClosed.
	Err error
}

// Snapshot returns the member's state, and never blocks.
func (m *Member) Snapshot() Snapshot {
	t := m.terms.Load()
	s := Snapshot{Snapshot: m.gate.Snapshot(), Limit: t.limit, Members: t.members}
	switch {
	case s.Closed: // a closed gate cannot be resized
		s.Capacity, s.Available, s.Err = 0, -s.Active, permitgate.ErrClosed
	case t.unreadable != nil:
		s.Err = t.unreadable
	case !t.joined:
		s.Err = withFailure(ErrCutOff, t.failure)
	case t.stall != "":
		s.Err = fmt.Errorf("%w: %s", ErrStalled, t.stall)
	}
	return s
}

// Levels makes the member a [permitgate.Leveler]. Capacity is its share, and
// Reason is "plan", "cut_off", "stalled", "unreadable" or "left".
func (m *Member) Levels() permitgate.Levels {
	s := m.Snapshot()
	l := permitgate.Levels{
		Capacity: s.Capacity, Active: s.Active, SharedLimit: s.Limit,
		Pending: s.Pending, QueueCapacity: s.QueueCapacity, Err: s.Err,
	}
	switch {
	case s.Err == nil:
		l.Reason = "plan"
	case s.Closed:
		l.Reason = "left"
	case errors.Is(s.Err, ErrUnreadable):
		l.Reason = "unreadable"
	case errors.Is(s.Err, ErrStalled):
		l.Reason = "stalled"
	default:
		l.Reason = "cut_off"
	}
	return l
}

// MaxWait returns the max wait that [WithGate] gave, or 0.
func (m *Member) MaxWait() time.Duration { return m.gate.MaxWait() }

// Listen is like [permitgate.Gate.Listen].
func (m *Member) Listen(hear func(permitgate.CallEvent)) (stop func()) { return m.gate.Listen(hear) }

// Holders lists the holders of this member's units, oldest first. It needs
// [WithTracking] or [WithLongHold].
func (m *Member) Holders() []permitgate.Holder { return m.gate.Holders() }
