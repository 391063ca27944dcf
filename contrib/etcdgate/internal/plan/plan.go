// Package plan divides a limit among members. It is a pure function, so members
// that see the same records agree without a leader.
package plan

import (
	"cmp"
	"slices"
)

// A Member is what one process has told the others. No field is negative.
type Member struct {
	Share    int64 `json:"share"`    // units that it claims now
	Demand   int64 `json:"demand"`   // units that it could use
	Heaviest int64 `json:"heaviest"` // the most that one of its callers asks for
	Grain    int64 `json:"grain"`    // what its callers' weights are all multiples of; 0 counts as 1
	Pinned   int64 `json:"pinned"`   // units that its holders show no sign of returning
	Turn     int64 `json:"turn"`     // its place in line when not all fit; the lowest is first
}

// An Allotment is the plan for one member.
type Allotment struct {
	// Target is its share once all have followed the plan.
	Target int64
	// Next is as much of Target as it has, or can claim now without meeting
	// another member's claim.
	Next int64
	// Seated says that Target has room for its heaviest caller.
	Seated bool
	// InLine says that it is not seated, and would be if it were first in line.
	InLine bool
}

// Divide returns an allotment for each member. The targets add up to the limit.
// Of members with equal turns, the earlier in the slice is first.
//
// Units go out in four steps: those that are pinned; a seat for each member's
// heaviest caller, in turn; max-min fair shares of the demand, in whole grains;
// and the spare units, as evenly as can be.
func Divide(limit int64, members []Member) []Allotment {
	d := division{members: members, out: make([]Allotment, len(members)), line: lineUp(members), left: limit}
	d.pin()
	d.seat()
	d.level(func(i int) (ceiling, grain int64) {
		if members[i].Heaviest > 0 && !d.out[i].Seated {
			return 0, 1 // less than its caller needs would stand idle
		}
		return members[i].Demand, max(members[i].Grain, 1)
	})
	d.level(func(int) (ceiling, grain int64) { return limit, 1 })
	d.earmark(limit)
	return d.out
}

// Unclaimed returns the units that no member claims.
func Unclaimed(limit int64, members []Member) int64 {
	for _, m := range members {
		limit -= min(m.Share, limit)
	}
	return limit
}

type division struct {
	members []Member
	out     []Allotment
	line    []int // indexes of members, by turn
	left    int64 // units in no target yet
}

func lineUp(members []Member) []int {
	line := make([]int, len(members))
	for i := range line {
		line[i] = i
	}
	slices.SortFunc(line, func(a, b int) int { return cmp.Or(cmp.Compare(members[a].Turn, members[b].Turn), a-b) })
	return line
}

func (d *division) give(i int, units int64) {
	d.out[i].Target += units
	d.left -= units
}

func (d *division) pin() {
	for _, i := range d.line {
		d.give(i, min(d.members[i].Pinned, d.left))
	}
}

func (d *division) seat() {
	unpinned := d.left
	for _, i := range d.line {
		switch weight := d.members[i].Heaviest; {
		case weight == 0:
		case weight <= d.left:
			d.give(i, weight)
			d.out[i].Seated = true
		case weight <= unpinned:
			d.out[i].InLine = true
		}
	}
}

// A riser is a target that can still be raised: by whole grains, up to its ceiling.
type riser struct {
	index          int
	ceiling, grain int64
}

// level raises the lowest targets together, until none can rise.
func (d *division) level(bounds func(i int) (ceiling, grain int64)) {
	risers := make([]riser, len(d.line))
	for place, i := range d.line {
		risers[place].index = i
		risers[place].ceiling, risers[place].grain = bounds(i)
	}
	for {
		risers = slices.DeleteFunc(risers, func(r riser) bool { return r.grain > d.left || d.rise(r, r.ceiling) == 0 })
		if len(risers) == 0 {
			return
		}
		var highest int64
		for _, r := range risers {
			highest = max(highest, r.ceiling)
		}
		level := highestThat(func(level int64) bool { return d.affords(risers, level) }, highest)
		for _, r := range risers {
			d.give(r.index, d.rise(r, level))
		}
		// The next step is too much for all of them, so it goes by turn.
		for _, r := range risers {
			if units := d.rise(r, min(level, highest-1)+1); units <= d.left {
				d.give(r.index, units)
			}
		}
	}
}

// rise returns the units that bring a target as near to the level as it can get.
func (d *division) rise(r riser, level int64) int64 {
	units := max(0, min(level, r.ceiling)-d.out[r.index].Target)
	if r.grain > 1 {
		units -= units % r.grain
	}
	return units
}

func (d *division) affords(risers []riser, level int64) bool {
	left := d.left
	for _, r := range risers {
		if left -= d.rise(r, level); left < 0 {
			return false
		}
	}
	return true
}

// highestThat returns the last n up to most for which ok holds. It holds for 0,
// and for nothing after the first failure.
func highestThat(ok func(n int64) bool, most int64) int64 {
	var n int64
	for n < most {
		if middle := most - (most-n)/2; ok(middle) {
			n = middle
		} else {
			most = middle - 1
		}
	}
	return n
}

// earmark deals out the unclaimed units, so that members do not all reach for
// the same ones: to seats first, then to demand, and last to spare shares.
func (d *division) earmark(limit int64) {
	for i, m := range d.members {
		d.out[i].Next = min(m.Share, d.out[i].Target)
	}
	unclaimed := Unclaimed(limit, d.members)
	deal := func(wants func(i int) int64) {
		for _, i := range d.line {
			a := &d.out[i]
			units := min(unclaimed, max(0, min(wants(i), a.Target)-a.Next))
			a.Next += units
			unclaimed -= units
		}
	}
	deal(func(i int) int64 {
		if !d.out[i].Seated {
			return 0
		}
		return d.members[i].Pinned + d.members[i].Heaviest // both are in its target, so no overflow
	})
	deal(func(i int) int64 { return d.members[i].Demand })
	deal(func(int) int64 { return limit })
}
