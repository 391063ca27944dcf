package fair_test

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate/internal/fair"
)

type key struct {
	fair.Key[waiter]
	held, share int64
	turn        int
}

type waiter struct {
	place    fair.Place[waiter]
	key      *key
	weight   int64
	priority int8
}

func TestTheQueueAgreesWithASortedSlice(t *testing.T) {
	numbers := rapid.SampledFrom([]int64{1, 2, 3, 4, math.MaxInt64 - 1, math.MaxInt64})
	rapid.Check(t, func(t *rapid.T) {
		var q fair.Queue[waiter]
		var waiters []*waiter
		keys, turns := make([]*key, 12), 0
		for i := range keys {
			keys[i] = &key{share: 1}
			q.Set(&keys[i].Key, 0, 1)
		}
		add := func(t *rapid.T) {
			k := rapid.SampledFrom(keys).Draw(t, "key")
			if turns++; !slices.ContainsFunc(waiters, func(w *waiter) bool { return w.key == k }) {
				k.turn = turns
			}
			w := &waiter{key: k, weight: numbers.Draw(t, "weight"), priority: rapid.Int8Range(0, 1).Draw(t, "priority")}
			waiters = append(waiters, w)
			q.Add(&k.Key, &w.place, w, fair.Call{Weight: w.weight, Priority: w.priority})
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": add, "add more": add,
			"remove": func(t *rapid.T) {
				if len(waiters) > 0 {
					i := rapid.IntRange(0, len(waiters)-1).Draw(t, "waiter")
					q.Remove(&waiters[i].place)
					waiters = slices.Delete(waiters, i, i+1)
				}
			},
			"set": func(t *rapid.T) {
				k, held := rapid.SampledFrom(keys).Draw(t, "key"), numbers.Draw(t, "held")-1
				if turns++; held != k.held {
					k.turn = turns
				}
				k.held, k.share = held, numbers.Draw(t, "share")
				q.Set(&k.Key, k.held, k.share)
			},
			"": func(t *rapid.T) {
				units, newestFirst := numbers.Draw(t, "units"), rapid.Bool().Draw(t, "newest first")
				order := map[bool]fair.Order{false: fair.Oldest, true: fair.Newest}[newestFirst]
				if got, want := q.First(units, order), first(waiters, units, newestFirst); got != want {
					t.Fatalf("got %+v, want %+v", got, want)
				}
			},
		})
	})
}

func first(waiters []*waiter, units int64, newestFirst bool) *waiter {
	fit := slices.DeleteFunc(slices.Clone(waiters), func(w *waiter) bool { return w.weight > units })
	if len(fit) == 0 {
		return nil
	}
	if newestFirst {
		slices.Reverse(fit)
	}
	return slices.MinFunc(fit, func(x, y *waiter) int {
		level := big.NewRat(x.key.held, x.key.share).Cmp(big.NewRat(y.key.held, y.key.share))
		return cmp.Or(cmp.Compare(y.priority, x.priority), level, cmp.Compare(x.key.turn, y.key.turn))
	})
}
