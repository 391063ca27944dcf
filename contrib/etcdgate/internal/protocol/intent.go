package protocol

import (
	"math"
	"time"

	"github.com/permitgate/permitgate/contrib/etcdgate/internal/plan"
)

// An intent is where the member stands in the plan, and what it would publish.
type intent struct {
	plan.Allotment
	record plan.Member // but for the share, which depends on what is held
	news   bool        // the others need to hear of record

	short       bool // the member has callers for more units than it may use
	othersShort bool // another waits for units that have not been given up yet
	othersTight bool // another would use all of its target, or more
	anyInLine   bool

	units   int64 // that the plan divided: the limit, less what orphans hold back
	members int
}

// intend plans twice: with what the member last published, as the others do, and
// with what its callers want now. It publishes only if the difference matters to
// somebody, which is why a steady load costs no writes.
func (m *Machine) intend(now time.Duration, units int64, unreadable bool) intent {
	own := m.view.records.get(m.lease.id)
	published := own.value.Member
	if unreadable {
		return intent{record: published}
	}
	members, self := m.view.members(m.lease.id, published)
	old := m.standing(units, members, self, published)
	if own.revision == 0 || old.Seated && old.anyInLine && m.turn.over(now, &m.pace) && m.turn.place == published.Turn {
		m.turn = turn{place: backOfLine(members)}
	}
	live := plan.Member{Share: published.Share, Grain: m.demand.grain, Pinned: m.pin.units, Turn: m.turn.place}
	live.Demand, live.Heaviest = m.demand.peak(m.limit.Units)

	in := old
	if live != published {
		if fresh := m.standing(units, members, self, live); own.revision == 0 || matters(old, fresh) {
			in, in.news = fresh, true
		}
	}
	in.short = live.Demand > m.verified
	if pinned := in.record.Pinned; pinned > 0 && in.Target <= pinned {
		// Those units are in the target only because they are held. Once free they
		// must go to whoever's they would be, and not to this member's next caller.
		unpinned := in.record
		unpinned.Pinned = 0
		in.Target = min(in.Target, m.standing(units, members, self, unpinned).Target)
	}
	if m.leaving {
		in.Target = 0
	}
	in.Next = min(in.Next, in.Target)
	return in
}

// standing runs the plan with own as the member's record.
func (m *Machine) standing(units int64, members []plan.Member, self int, own plan.Member) intent {
	members[self] = own
	members[self].Share = m.verified // the rest of its claim has yet to be won
	allotments := plan.Divide(units, members)
	in := intent{Allotment: allotments[self], record: own}
	for i, a := range allotments {
		in.anyInLine = in.anyInLine || a.InLine
		if demand := members[i].Demand; i != self && demand > 0 {
			in.othersShort = in.othersShort || a.Next < min(demand, a.Target)
			in.othersTight = in.othersTight || demand >= a.Target
		}
	}
	return in
}

// matters reports whether somebody needs the fresh record to replace the old.
func matters(old, fresh intent) bool {
	was, is := old.record, fresh.record
	switch {
	case is.Turn != was.Turn, is.Pinned != was.Pinned:
		return true
	case is.Heaviest > was.Heaviest && is.Heaviest > old.Target-is.Pinned:
		return true // it needs a seat
	case fresh.Target < old.Target && old.othersTight:
		return true // it has units that another could use
	case is.Demand <= old.Next:
		return false
	}
	// It is short. Even if that would win it nothing now, its record must not say that
	// it has no use for more, or two stale records could each make the other look harmless.
	return fresh.Target > old.Target ||
		is.Demand > was.Demand && was.Demand-old.Target < max(was.Grain, 1) ||
		is.Grain < was.Grain ||
		is.Heaviest < was.Heaviest && !old.Seated
}

func backOfLine(members []plan.Member) int64 {
	var last int64
	for _, m := range members {
		last = max(last, m.Turn)
	}
	return min(last, math.MaxInt64-1) + 1
}
