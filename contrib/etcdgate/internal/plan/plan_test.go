package plan

import (
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func targets(allotments []Allotment) (all []int64) {
	for _, a := range allotments {
		all = append(all, a.Target)
	}
	return all
}

func TestWorkedExamples(t *testing.T) {
	for name, c := range map[string]struct {
		limit   int64
		members []Member
		want    []int64
	}{
		"idle members split it":     {10, []Member{{}, {}, {}}, []int64{4, 3, 3}},
		"a busy one borrows":        {10, []Member{{}, {Demand: 50}, {Demand: 2}}, []int64{0, 8, 2}},
		"spare goes to the poorest": {10, []Member{{}, {Demand: 6}, {Demand: 1}}, []int64{2, 6, 2}},
		"a heavy caller is seated":  {10, []Member{{Demand: 9, Heaviest: 1}, {Demand: 8, Heaviest: 8}}, []int64{2, 8}},
		"seats go by turn":          {1, []Member{{Demand: 1, Heaviest: 1, Turn: 2}, {Demand: 1, Heaviest: 1, Turn: 1}}, []int64{0, 1}},
		"pinned units are set aside": {
			4, []Member{{Demand: 3, Pinned: 3, Turn: 3}, {Demand: 1, Heaviest: 1, Turn: 2}, {Demand: 1, Heaviest: 1, Turn: 1}}, []int64{3, 0, 1},
		},
		"shares are whole grains": {12, []Member{{Demand: 12, Heaviest: 4, Grain: 4}, {Demand: 12, Heaviest: 4, Grain: 4}}, []int64{8, 4}},
	} {
		if got := targets(Divide(c.limit, c.members)); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

// check runs a property on small cases, and if huge is set on ones that could overflow.
func check(t *testing.T, huge bool, property func(t *rapid.T, limit int64, members []Member, got []Allotment)) {
	rapid.Check(t, func(t *rapid.T) {
		most := int64(40)
		if huge && rapid.Bool().Draw(t, "huge") {
			most = math.MaxInt64
		}
		units := rapid.Int64Range(0, most)
		often0 := rapid.OneOf(rapid.Just[int64](0), units)
		members := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Member {
			return Member{
				Share: often0.Draw(t, "share"), Demand: units.Draw(t, "demand"), Heaviest: often0.Draw(t, "heaviest"),
				Grain: often0.Draw(t, "grain"), Pinned: often0.Draw(t, "pinned") / 4, Turn: units.Draw(t, "turn"),
			}
		}), 1, 8).Draw(t, "members")
		limit, before := rapid.Int64Range(1, most).Draw(t, "limit"), slices.Clone(members)
		got := Divide(limit, members)
		if !slices.Equal(members, before) {
			t.Fatal("Divide changed its argument")
		}
		property(t, limit, members, got)
	})
}

// excess returns the sum of f over n members, less the limit, without overflow.
func excess(limit int64, n int, f func(i int) int64) *big.Int {
	sum := big.NewInt(-limit)
	for i := range n {
		sum.Add(sum, big.NewInt(f(i)))
	}
	return sum
}

func TestTargetsAddUpToTheLimit(t *testing.T) {
	check(t, true, func(t *rapid.T, limit int64, _ []Member, got []Allotment) {
		if excess(limit, len(got), func(i int) int64 { return got[i].Target }).Sign() != 0 || slices.Min(targets(got)) < 0 {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestAllMembersCanTakeTheirNextStepAtOnce(t *testing.T) {
	check(t, true, func(t *rapid.T, limit int64, members []Member, got []Allotment) {
		grows, reached := false, true
		for i, a := range got {
			if a.Next > a.Target || a.Next < min(a.Target, members[i].Share) {
				t.Fatalf("member %d gets %+v", i, a)
			}
			grows, reached = grows || a.Next > members[i].Share, reached && a.Next == a.Target
		}
		over := excess(limit, len(got), func(i int) int64 { return max(got[i].Next, members[i].Share) }).Sign()
		if grows && over > 0 || !reached && over < 0 {
			t.Fatalf("got %+v, which claims too much or leaves units that are wanted", got)
		}
	})
}

func TestTheFirstInLineIsSeatedUnlessPinnedUnitsPreventIt(t *testing.T) {
	check(t, true, func(t *rapid.T, limit int64, members []Member, got []Allotment) {
		pinned := excess(limit, len(members), func(i int) int64 { return members[i].Pinned })
		first := -1
		for i, m := range members {
			couldFit := m.Heaviest > 0 && new(big.Int).Add(pinned, big.NewInt(m.Heaviest)).Sign() <= 0
			if a := got[i]; couldFit != (a.Seated || a.InLine) || a.Seated && (a.InLine || a.Target-m.Pinned < m.Heaviest) {
				t.Fatalf("member %d gets %+v", i, a)
			}
			if couldFit && (first < 0 || m.Turn < members[first].Turn) {
				first = i
			}
		}
		if first >= 0 && !got[first].Seated {
			t.Fatalf("member %d is first, and gets %+v", first, got[first])
		}
	})
}

func TestEveryoneIsSeatedWithinOneRoundOfTurns(t *testing.T) {
	check(t, false, func(t *rapid.T, limit int64, members []Member, got []Allotment) {
		seated := make([]bool, len(members))
		for round := range members {
			for i, a := range Divide(limit, members) {
				if a.Seated {
					seated[i], members[i].Turn = true, int64(100+round)
				}
			}
		}
		for i, a := range got {
			if a.InLine && !seated[i] {
				t.Fatalf("member %d was never seated", i)
			}
		}
	})
}

// The twin deals one grain at a time, to whoever would have least with it.
func TestTargetsMatchANaiveTwin(t *testing.T) {
	check(t, false, func(t *rapid.T, limit int64, members []Member, got []Allotment) {
		var line []int
		for turn := range int64(41) {
			for i, m := range members {
				if m.Turn == turn {
					line = append(line, i)
				}
			}
		}
		want, left, passed := make([]int64, len(members)), limit, make([]bool, len(members))
		give := func(i int, units int64) { want[i], left = want[i]+units, left-units }
		for _, i := range line {
			give(i, min(left, members[i].Pinned))
		}
		for _, i := range line {
			if passed[i] = members[i].Heaviest > left; !passed[i] {
				give(i, members[i].Heaviest)
			}
		}
		deal := func(grain func(i int) int64, wants func(i int) bool) {
			for {
				best := -1
				for _, i := range line {
					if grain(i) <= left && wants(i) && (best < 0 || want[i]+grain(i) < want[best]+grain(best)) {
						best = i
					}
				}
				if best < 0 {
					return
				}
				give(best, grain(best))
			}
		}
		grain := func(i int) int64 { return max(1, members[i].Grain) }
		deal(grain, func(i int) bool { return !passed[i] && want[i]+grain(i) <= members[i].Demand })
		deal(func(int) int64 { return 1 }, func(int) bool { return true })
		if !slices.Equal(targets(got), want) {
			t.Fatalf("got %v, want %v", targets(got), want)
		}
	})
}
