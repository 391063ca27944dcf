package actor

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestQueueAgreesWithAPlainSlice(t *testing.T) {
	weights := rapid.OneOf(rapid.Int64Range(0, 8), rapid.Int64Range(math.MaxInt64-1, math.MaxInt64))
	rapid.Check(t, func(t *rapid.T) {
		var q queue
		var plain []*request
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for _, weight := range rapid.SliceOfN(weights, 1, 100).Draw(t, "weights") {
					r := &request{units: weight}
					q.push(r, weight)
					plain = append(plain, r)
				}
			},
			"remove": func(t *rapid.T) {
				from := rapid.IntRange(0, len(plain)).Draw(t, "from")
				to := rapid.IntRange(from, len(plain)).Draw(t, "to")
				for _, r := range plain[from:to] {
					if !q.contains(r) || q.remove(r.slot).waiter != r || q.contains(r) {
						t.Fatalf("slot %d did not give up its waiter", r.slot)
					}
				}
				plain = slices.Delete(plain, from, to)
			},
			"drop front": func(t *rapid.T) {
				n := rapid.IntRange(0, len(q.front(maxPlan))).Draw(t, "granted")
				q.dropFront(n)
				plain = plain[n:]
			},
			"trim": func(*rapid.T) { q.trim() },
			"first fit": func(t *rapid.T) {
				units := weights.Draw(t, "units")
				want := slices.IndexFunc(plain, func(r *request) bool { return r.units <= units })
				i, found := q.firstFit(units)
				if found != (want >= 0) || found && q.slots[i].waiter != plain[want] {
					t.Fatalf("firstFit(%d) = %d, %v; want waiter %d", units, i, found, want)
				}
				if !found && q.len > 0 && q.minWeight() <= units {
					t.Fatalf("a search for %d failed, and left the least weight at %d", units, q.minWeight())
				}
			},
			"": func(t *rapid.T) { checkQueue(t, &q, plain) },
		})
	})
}

func checkQueue(t *rapid.T, q *queue, want []*request) {
	var got []*request
	for _, s := range q.all() {
		got = append(got, s.waiter)
		if s.weight < q.minWeight() {
			t.Fatalf("a waiter weighs %d, below the least weight %d", s.weight, q.minWeight())
		}
	}
	if !slices.Equal(got, want) || q.len != len(want) {
		t.Fatalf("the queue has %d waiters and a length of %d; want these %d in order", len(got), q.len, len(want))
	}
	front := q.front(maxPlan)
	if len(front) == 0 && len(want) > 0 {
		t.Fatal("the front lacks the oldest waiter")
	}
	for i, s := range front {
		if s.waiter != want[i] {
			t.Fatalf("place %d of the front has the wrong waiter", i)
		}
	}
}

func TestAFrontOnceSharedIsNeverRewritten(t *testing.T) {
	var q queue
	q.push(new(request), 7)
	front := q.front(maxPlan)
	want := slices.Clone(front)
	for range 10 * minSlots {
		q.remove(q.head)
		q.trim()
		q.push(new(request), 1)
	}
	if !slices.Equal(front, want) {
		t.Errorf("front = %v, want %v", front, want)
	}
}

func TestAQueueShrinksAfterABurst(t *testing.T) {
	var q queue
	for range 10_000 {
		q.push(new(request), 1)
	}
	for q.len > 1 {
		q.remove(q.head)
	}
	q.trim()
	if cap(q.slots) != minSlots || len(q.lightest) != 2*minSlots {
		t.Errorf("one waiter keeps %d slots and %d nodes", cap(q.slots), len(q.lightest))
	}
}

// Counting the nodes that change shows the cost without a clock.
func TestPassingHeavyWaitersTouchesOnePathOfTheTree(t *testing.T) {
	const heavy, depth = 100_000, 18
	var q queue
	for i := range heavy {
		q.push(new(request), int64(10+i))
	}
	q.firstFit(10) // indexes the heavy waiters
	before := slices.Clone(q.lightest)
	changed := func() (nodes int) {
		for node, weight := range q.lightest {
			if weight != before[node] {
				nodes++
			}
		}
		copy(before, q.lightest)
		return nodes
	}

	light := new(request)
	q.push(light, 1)
	// A search that strayed among the heavy waiters would take this bait.
	*q.leaf(heavy / 2) = 1
	if i, _ := q.firstFit(1); i != light.slot {
		t.Errorf("the search found slot %d, want %d", i, light.slot)
	}
	if n := changed() - 1; n > depth { // less the bait
		t.Errorf("joining and being found changed %d nodes, want at most %d", n, depth)
	}
	q.remove(light.slot)
	if n := changed(); n != 1 {
		t.Errorf("leaving changed %d nodes, want 1", n)
	}
}
