package ledger

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A waiter of the tests carries a name.
type waiter = Waiter[string]

func TestALineAgreesWithAPlainSlice(t *testing.T) {
	weights := rapid.OneOf(rapid.Int64Range(0, 8), rapid.Int64Range(math.MaxInt64-1, math.MaxInt64))
	rapid.Check(t, func(t *rapid.T) {
		var q Line[string]
		var plain []*waiter
		var now time.Duration
		oldest := rapid.SampledFrom([]int{0, 1, 20}).Draw(t, "the greatest age")
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for _, weight := range rapid.SliceOfN(weights, 1, 100).Draw(t, "weights") {
					now += time.Duration(rapid.IntRange(0, 1).Draw(t, "pause"))
					age := Age(rapid.IntRange(0, oldest).Draw(t, "age"))
					w := &waiter{Weight: weight, Age: age, Since: now - time.Duration(age)}
					q.Push(w)
					plain = append(plain, w)
				}
			},
			"remove": func(t *rapid.T) {
				from := rapid.IntRange(0, len(plain)).Draw(t, "from")
				to := rapid.IntRange(from, len(plain)).Draw(t, "to")
				for _, w := range plain[from:to] {
					had := q.contains(w)
					if q.Remove(w); !had || q.contains(w) {
						t.Fatalf("slot %d did not give up its waiter", w.slot)
					}
				}
				plain = slices.Delete(plain, from, to)
			},
			"drop front": func(t *rapid.T) {
				n := rapid.IntRange(0, len(q.front(256))).Draw(t, "granted")
				q.dropFront(n)
				plain = plain[n:]
			},
			"trim": func(*rapid.T) { q.Trim() },
			"foremost": func(t *rapid.T) {
				if len(plain) > 0 {
					checkForemost(t, &q, plain, weights.Draw(t, "units"), rapid.Bool().Draw(t, "newest"))
				}
			},
			"earliest": func(t *rapid.T) {
				if len(plain) == 0 {
					t.Skip()
				}
				units := weights.Draw(t, "units")
				byStart := slices.SortedStableFunc(slices.Values(plain), func(v, w *waiter) int { return cmp.Compare(v.Since, w.Since) })
				if got, want := q.Earliest(units), firstWithin(byStart, units); got != want {
					t.Fatalf("earliest(%d) = %v, want %v", units, got, want)
				}
			},
			"weigh": func(t *rapid.T) {
				var units, heaviest int64
				for _, w := range plain {
					units, heaviest = int64(min(uint64(units)+uint64(w.Weight), math.MaxInt64)), max(heaviest, w.Weight)
				}
				if len(plain) > 0 && (q.weigh() != units || q.most != heaviest) {
					t.Fatalf("weighs %d with the heaviest %d, want %d and %d", q.weigh(), q.most, units, heaviest)
				}
			},
			"newest first": func(t *rapid.T) { // not after every step, since it shortens the links
				if got := slices.Collect(q.newestFirst()); !slices.Equal(got, reversed(plain)) {
					t.Fatalf("newest first gives %d waiters, want these %d in order", len(got), len(plain))
				}
			},
			"": func(t *rapid.T) { checkLine(t, &q, plain) },
		})
	})
}

func reversed(waiters []*waiter) []*waiter {
	waiters = slices.Clone(waiters)
	slices.Reverse(waiters)
	return waiters
}

func firstWithin(waiters []*waiter, units int64) *waiter {
	if i := slices.IndexFunc(waiters, func(w *waiter) bool { return w.Weight <= units }); i >= 0 {
		return waiters[i]
	}
	return nil
}

func checkForemost(t *rapid.T, q *Line[string], plain []*waiter, units int64, newest bool) {
	if newest {
		plain = reversed(plain)
		slices.SortStableFunc(plain, func(v, w *waiter) int { return cmp.Compare(w.Age, v.Age) })
	}
	want := firstWithin(plain, units)
	if got := q.Foremost(units, newest); got != want {
		t.Fatalf("foremost(%d, %v) = %v, want %v", units, newest, got, want)
	}
	if want == nil && q.least <= units {
		t.Fatalf("a search for %d failed, and left the least weight at %d", units, q.least)
	}
}

func checkLine(t *rapid.T, q *Line[string], want []*waiter) {
	if got := slices.Collect(q.oldestFirst()); !slices.Equal(got, want) || q.len != len(want) {
		t.Fatalf("the line has %d waiters and a length of %d; want these %d in order", len(got), q.len, len(want))
	}
	for _, w := range want {
		if w.Weight < q.least || w.Weight > q.most {
			t.Fatalf("a waiter weighs %d, outside %d to %d", w.Weight, q.least, q.most)
		}
	}
	front := q.front(256)
	if len(want) > 0 && (len(front) == 0 || q.oldest() != want[0] || q.newest() != want[len(want)-1]) {
		t.Fatal("an end of the line has the wrong waiter")
	}
	for i, s := range front {
		if s.Waiter != want[i] {
			t.Fatalf("place %d of the front has the wrong waiter", i)
		}
	}
}

func lineOf(waiters int, weight int64) *Line[string] {
	q := new(Line[string])
	for range waiters {
		q.Push(&waiter{Weight: weight})
	}
	return q
}

func TestAFrontOnceSharedIsNeverRewritten(t *testing.T) {
	q := lineOf(1, 7)
	front := q.front(256)
	want := slices.Clone(front)
	for range 10 * usualSlots {
		q.Remove(q.newest())
		q.Trim()
		q.Push(&waiter{Weight: 1})
	}
	if !slices.Equal(front, want) {
		t.Errorf("front = %v, want %v", front, want)
	}
}

func TestALineStartsSmallAndShrinksAfterABurst(t *testing.T) {
	if slots := lineOf(1, 1).Trim(); slots != firstSlots {
		t.Errorf("the first waiter takes %d slots", slots)
	}
	q := lineOf(1, 1)
	for range usualSlots {
		q.Push(&waiter{Weight: 1})
		q.Remove(q.oldest())
	}
	if slots := q.Trim(); slots != firstSlots {
		t.Errorf("one waiter at a time, never planned, takes %d slots", slots)
	}
	q = lineOf(10_000, 1)
	for q.len > 1 {
		q.Remove(q.oldest())
	}
	if slots := q.Trim(); slots != usualSlots || len(q.weights.nodes) != 2*usualSlots || len(q.older) != usualSlots {
		t.Errorf("one waiter keeps %d slots, %d nodes and %d links", slots, len(q.weights.nodes), len(q.older))
	}
}

// Counting the nodes that change shows the cost without a clock.
func TestPassingHeavyWaitersTouchesOnePathOfTheTree(t *testing.T) {
	const heavy, depth = 100_000, 18
	q := lineOf(heavy, 10)
	q.weights.find(10, heavy, false) // indexes them
	before := slices.Clone(q.weights.nodes)
	changed := func() (nodes int) {
		for node, weight := range q.weights.nodes {
			if weight != before[node] {
				nodes++
			}
		}
		copy(before, q.weights.nodes)
		return nodes
	}

	light := &waiter{Weight: 1}
	q.Push(light)
	// A search that strayed among the heavy waiters would take this bait.
	*q.weights.leaf(heavy / 2) = 1
	if got := q.Foremost(1, false); got != light {
		t.Errorf("the search found slot %d, want %d", got.slot, light.slot)
	}
	if n := changed() - 1; n > depth { // less the bait
		t.Errorf("joining and being found changed %d nodes, want at most %d", n, depth)
	}
	q.Remove(light)
	if n := changed(); n != 1 {
		t.Errorf("leaving changed %d nodes, want 1", n)
	}
}

func TestServingTheNewestNeverCrossesAVacancyTwice(t *testing.T) {
	q := lineOf(1100, 1)
	stays := q.newest()
	for range 900 { // within the array's 2,048 slots
		w := &waiter{Weight: 1}
		q.Push(w)
		if q.older[w.slot] != stays.slot {
			t.Fatalf("slot %d links to %d, want straight to %d", w.slot, q.older[w.slot], stays.slot)
		}
		q.Remove(w)
	}
}
