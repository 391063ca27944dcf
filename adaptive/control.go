package adaptive

import (
	"context"
	"iter"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive/internal/control"
)

// A Snapshot is the state of a limiter, added up over its routes. Fields may be added.
//
// Capacity is Limit, with room besides for the streams and hung calls that no longer
// count against it.
type Snapshot struct {
	permitgate.Snapshot
	Limit  int64
	Reason Reason // of a limit that overload has set, if there is one
}

// Snapshot never blocks. With several routes, its sums are not of one instant.
func (l *Limiter) Snapshot() Snapshot {
	var s Snapshot
	var foremost uint32
	named := len(*l.routes.named.Load()) > 0
	for _, n := range *l.steward.lanes.Load() {
		gate, reason := n.gate.Snapshot(), n.reason.Load()
		s.Pending, s.QueueCapacity = s.Pending+gate.Pending, gate.QueueCapacity
		unused := named && n == l.routes.other.lane.Load() && gate.Active == 0 && reason == uint32(control.Initial)
		if n.retired.Load() || unused {
			continue
		}
		s.Limit, s.Capacity = add(s.Limit, n.limit.Load()), add(s.Capacity, gate.Capacity)
		if n.state.Load() != uint32(control.Open) {
			reason += uint32(len(reasons))
		}
		foremost = max(foremost, reason)
	}
	s.Active = l.activeOutsideTotal()
	if total := l.total.Load(); total != nil {
		gate := total.gate.Snapshot()
		s.Active, s.Pending = add(s.Active, gate.Active), s.Pending+gate.Pending
	}
	most := l.most.Load()
	s.Limit, s.Capacity = min(s.Limit, most), min(s.Capacity, most)
	s.Available, s.Closed, s.Reason = s.Capacity-s.Active, l.steward.closed.Load(), reasons[int(foremost)%len(reasons)]
	return s
}

// activeOutsideTotal is the units of the calls that were let in with no greatest limit.
func (l *Limiter) activeOutsideTotal() int64 {
	units := l.express.Active()
	for _, n := range *l.steward.lanes.Load() {
		if n.total == nil {
			units = add(units, n.gate.Active())
		}
	}
	return units
}

func add(a, b int64) int64 { return a + min(b, unlimited-a) }

func (l *Limiter) pending() (waiters int) {
	for gate := range l.gates() {
		waiters += gate.Pending()
	}
	return waiters
}

// gates yields every gate that may have a holder.
func (l *Limiter) gates() iter.Seq[*permitgate.Gate] {
	return func(yield func(*permitgate.Gate) bool) {
		for _, n := range *l.steward.lanes.Load() {
			if !yield(n.gate) {
				return
			}
		}
		if total := l.total.Load(); yield(l.express) && total != nil {
			yield(total.gate)
		}
	}
}

// Levels makes the limiter a [permitgate.Leveler]. Its Capacity is the limit.
func (l *Limiter) Levels() permitgate.Levels {
	s := l.Snapshot()
	return permitgate.Levels{Capacity: s.Limit, Active: s.Active, Pending: s.Pending, QueueCapacity: s.QueueCapacity, Reason: string(s.Reason)}
}

// Learns makes the limiter a [permitgate.Learner], and is true.
func (l *Limiter) Learns() bool { return true }

// MaxWait returns what [WithMaxWait] set, or 0.
func (l *Limiter) MaxWait() time.Duration { return l.config.MaxWait }

// Holders is like [permitgate.Gate.Holders], and needs [WithTracking].
func (l *Limiter) Holders() []permitgate.Holder { return l.routes.other.gate().Holders() } // all lanes share a watcher

// Listen is like [permitgate.Gate.Listen].
func (l *Limiter) Listen(hear func(permitgate.CallEvent)) (stop func()) {
	return l.express.Listen(hear) // the lanes share its listeners, and only it has a plain path to leave
}

// Close is like [permitgate.Gate.Close], and is never required.
func (l *Limiter) Close() {
	l.steward.do(func() {
		l.steward.closed.Store(true)
		for gate := range l.gates() {
			gate.Close()
		}
	})
}

// Drain is like [permitgate.Gate.Drain].
func (l *Limiter) Drain(ctx context.Context) error {
	for busy := true; busy; {
		busy = false
		for gate := range l.gates() {
			if s := gate.Snapshot(); s.Active > 0 || s.Pending > 0 {
				busy = true // meanwhile a call may enter a gate that was idle
				if err := gate.Drain(ctx); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
