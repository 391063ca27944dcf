package fair_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate/internal/fair"
	"github.com/permitgate/permitgate/internal/ledger"
)

// The oracle is rules 26 and 27 on a list. Tags can be level, so it says who may go and not who must.
func TestKeysTakeTurnsAsRules26And27Say(t *testing.T) {
	type waiter = ledger.Waiter[fair.Turn]
	rapid.Check(t, func(t *rapid.T) {
		turns := new(fair.Turns[fair.Turn])
		l := ledger.New(ledger.Rules{Capacity: 1, QueueCapacity: ledger.Unbounded, MaxBypass: ledger.Unbounded}, turns, nil)
		l.Acquire(&waiter{Weight: 1}, true)
		var waiting []*waiter
		var served [2]float64 // by priority, as are the tags
		var last fair.Turn    // of the last waiter to join
		var now time.Duration
		var granted float64
		tags := [2]map[string]float64{{}, {}}
		t.Repeat(map[string]func(*rapid.T){
			"join": func(t *rapid.T) {
				w := &waiter{Weight: 1, Priority: rapid.Int8Range(0, 1).Draw(t, "priority"), Call: fair.Turn{
					Key: rapid.StringMatching("[abc]").Draw(t, "key"), Cost: float64(rapid.IntRange(1, 5).Draw(t, "cost")), NewestFirst: rapid.Bool().Draw(t, "newest"),
					Age: rapid.SampledFrom([]ledger.Age{0, 0, 1, 2, 5}).Draw(t, "age"), Brief: rapid.SampledFrom([]float64{0, 2, 100}).Draw(t, "brief"),
				}}
				now += time.Duration(rapid.IntRange(0, 1).Draw(t, "pause"))
				w.Call.Began = now - time.Duration(w.Call.Age)
				if len(waiting) == 0 {
					served, granted = [2]float64{}, 0
				}
				if !slices.ContainsFunc(waiting, func(o *waiter) bool { return o.Call.Key == w.Call.Key && o.Priority == w.Priority }) {
					tags[w.Priority][w.Call.Key] = served[w.Priority] + w.Call.Cost
				}
				waiting, last = append(waiting, w), w.Call
				turns.Expect(w.Call)
				l.Acquire(w, true)
			},
			"leave": func(t *rapid.T) {
				if len(waiting) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(waiting)-1).Draw(t, "waiter")
				l.Leave(waiting[i], nil)
				waiting = slices.Delete(waiting, i, i+1)
			},
			"release": func(t *rapid.T) {
				if len(waiting) == 0 {
					t.Skip()
				}
				l.Decided = nil
				l.Release(1)
				got := l.Decided[0]
				at, tags := slices.Index(waiting, got), tags[got.Priority]
				for i, w := range waiting {
					order := cmp.Compare(i, at)
					if last.NewestFirst {
						order = cmp.Or(cmp.Compare(got.Call.Age, w.Call.Age), -order)
					} else if granted < last.Brief {
						order = cmp.Or(cmp.Compare(w.Call.Began, got.Call.Began), order)
					}
					aheadInKey := w.Call.Key == got.Call.Key && order < 0
					if w.Priority > got.Priority || w.Priority == got.Priority && (tags[w.Call.Key] < tags[got.Call.Key] || aheadInKey) {
						t.Fatalf("%+v went before %+v, with the tags %v", got, w, tags)
					}
				}
				served[got.Priority] = max(served[got.Priority], tags[got.Call.Key])
				tags[got.Call.Key] += got.Call.Cost
				granted++
				waiting = slices.Delete(waiting, at, at+1)
			},
		})
	})
}
