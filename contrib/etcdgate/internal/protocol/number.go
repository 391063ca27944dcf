package protocol

import (
	"cmp"
	"slices"
)

// A number is the limit that the member was given in Join.
//
// The stored limit records which number last took effect, and SetLimit leaves that
// alone. So a member whose number is the recorded one changes nothing, and a limit
// from SetLimit stands. Another number takes effect in three cases:
//
//   - It is new: no member had it when this one joined. That is the first replica of a
//     deploy, and not a replica of the old code that restarts in the middle of one.
//   - No member has the recorded number any more. That ends a rollback, and a deploy
//     in which the last old replica restarted and so looked new. A limit from SetLimit
//     is later than either number, so then only the record changes.
//   - Its member is back after being cut off, and finds that the second case gave the
//     limit to a number that it had been running beside. Otherwise a short outage would
//     undo a deploy until the last old replica had gone.
type number struct {
	asked int64
	// replaces is the recorded number that the member found when it joined with a new
	// one. It is 0 otherwise, and from when that record has changed.
	replaces int64

	rivals    []int64 // the others' different numbers, while this one was the recorded one
	returning bool    // the member has been without its claim since then
}

func newNumber(asked int64, view *View) number {
	n := number{asked: asked}
	if recorded := view.limit.value.Joined; recorded != asked && !anyAsks(asked, view, view.orphans()) {
		n.replaces = recorded
	}
	return n
}

// note takes a view that has a limit, and whether the member has its claim.
func (n *number) note(view *View, joined bool) {
	limit := view.limit.value
	if limit.Joined != n.replaces {
		n.replaces = 0
	}
	switch {
	case !joined:
		n.returning = true
	case limit.Joined == n.asked:
		n.rivals, n.returning = n.rivals[:0], false
		for i := range view.records {
			if asked := view.records[i].value.value.Asked; asked != n.asked && !slices.Contains(n.rivals, asked) {
				n.rivals = append(n.rivals, asked)
			}
		}
	case !n.resumes(limit):
		n.rivals = nil
	}
}

// resumes reports whether the limit is a rival's only because this member was away.
func (n *number) resumes(limit Limit) bool {
	return n.returning && !limit.Set && slices.Contains(n.rivals, limit.Joined)
}

// anyAsks counts orphans too, since their members may be about to rejoin.
func anyAsks(asked int64, view *View, orphans []orphan) bool {
	for i := range view.records {
		if view.records[i].value.value.Asked == asked {
			return true
		}
	}
	return slices.ContainsFunc(orphans, func(o orphan) bool { return o.Asked == asked })
}

// limitToStore returns the limit for the member's next write, and the revision that its
// key must be at. Unless a change is wanted, that only puts back a missing limit.
func (m *Machine) limitToStore() (limit Limit, guard int64, wanted bool) {
	n, guard := m.number, m.view.limit.revision
	limit = Limit{Units: m.limit.Units, Joined: cmp.Or(m.limit.Joined, n.asked), Set: m.limit.Set}
	switch recorded := m.limit.Joined; {
	case guard == 0:
		return limit, 0, true
	case recorded == n.asked || m.leaving || m.view.Err() != nil:
	case recorded == 0:
		// The first release wrote this limit, and it may have come from SetLimit.
		return limit, guard, true
	case n.replaces != 0 || n.resumes(m.limit):
		return Limit{Units: n.asked, Joined: n.asked}, guard, true
	case m.joined && !anyAsks(recorded, &m.view, m.orphans):
		if limit.Joined = n.asked; !limit.Set {
			limit.Units = n.asked
		}
		return limit, guard, true
	}
	return limit, 0, false
}
