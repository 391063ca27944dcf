package bulkhead_test

import (
	"context"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead/internal/model"
	"github.com/permitgate/permitgate/bulkhead/internal/twin"
)

func drawConfig(t *rapid.T) model.Config {
	bounds := rapid.SampledFrom([]int{0, 1, 2, 3, permitgate.Unbounded})
	waits := rapid.SampledFrom([]time.Duration{0, 2 * time.Second, 3 * time.Second})
	c := model.Config{
		Key:      model.Limit{Capacity: rapid.Int64Range(1, 4).Draw(t, "capacity"), QueueCapacity: bounds.Draw(t, "queue"), MaxBypass: bounds.Draw(t, "bypass")},
		HasTotal: rapid.IntRange(0, 3).Draw(t, "has a total") > 0,
		MaxKeys:  4 - rapid.IntRange(0, 2).Draw(t, "fewer keys"),
		MaxWait:  waits.Draw(t, "max wait"),
	}
	c.Gathering = c.Key.MaxBypass == permitgate.Unbounded && rapid.Bool().Draw(t, "gathering")
	c.MaxWaiters = rapid.SampledFrom([]int{0, 0, 5}).Draw(t, "max waiters")
	if c.HasTotal {
		c.Total = model.Limit{Capacity: rapid.Int64Range(1, 6).Draw(t, "total"), QueueCapacity: bounds.Draw(t, "total's queue"), MaxBypass: c.Key.MaxBypass}
		c.FairShare, c.TotalWait = rapid.Bool().Draw(t, "fair"), waits.Draw(t, "total's max wait")
	}
	return c
}

var (
	anyKey      = rapid.SampledFrom(letters)
	anyCapacity = rapid.SampledFrom([]int64{2, 3, 1, 4, 6, 0})
	anyTerms    = rapid.Custom(func(t *rapid.T) model.Terms {
		return model.Terms{Capacity: rapid.Int64Range(0, 4).Draw(t, "capacity"), Share: rapid.Int64Range(0, 3).Draw(t, "share")}
	})
	anyRequest = rapid.Custom(func(t *rapid.T) model.Request {
		r := model.Request{Key: anyKey.Draw(t, "key"), Weight: rapid.SampledFrom([]int64{1, 1, 1, 2, 2, 3}).Draw(t, "weight")}
		if r.Try = rapid.IntRange(0, 7).Draw(t, "try") == 7; !r.Try {
			r.Priority = rapid.SampledFrom([]int8{0, 0, 0, 1, -1}).Draw(t, "priority")
			r.Age = rapid.SampledFrom([]time.Duration{0, 0, time.Millisecond, time.Second}).Draw(t, "age")
		}
		return r
	})
)

// A lockstep makes each move on a bulkhead and on its model.
type lockstep struct {
	*twin.Bulkhead
	state   model.State
	terms   map[string]model.Terms
	calls   []*twin.Call
	cancels []context.CancelFunc
}

func (l *lockstep) acquire(t *rapid.T) { l.ask(t, anyRequest.Draw(t, "request")) }

func (l *lockstep) ask(t *rapid.T, r model.Request) {
	next := l.state.Acquire(r, l.terms[r.Key])
	if !r.Try {
		screened, want := l.Screen(permitgate.Request{Key: r.Key, Weight: r.Weight, Priority: permitgate.Priority(r.Priority)}), next.Calls[len(l.calls)]
		if outcome, _ := twin.OutcomeOf(screened); screened != nil && outcome != want.Outcome {
			t.Fatalf("Screen gives %v, but the call is to be %q", screened, want.Outcome)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	call := new(twin.Call)
	go l.Make(ctx, call, r)
	l.state, l.calls, l.cancels = next, append(l.calls, call), append(l.cancels, cancel)
}

func (l *lockstep) pick(t *rapid.T, eligible func(model.Call) bool) (id int) {
	var ids []int
	for id, c := range l.state.Calls {
		if eligible(c) {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		t.Skip("no such call")
	}
	return rapid.SampledFrom(ids).Draw(t, "call")
}

func (l *lockstep) release(t *rapid.T) {
	l.give(t, l.pick(t, func(c model.Call) bool { return c.Outcome == model.Holding }))
}

func (l *lockstep) give(t *rapid.T, id int) {
	l.calls[id].Release()
	l.state = l.state.Release(id)
	l.checkLevels(t) // before the actor can have come to rest
}

func (l *lockstep) shrink(t *rapid.T) {
	id := l.pick(t, func(c model.Call) bool { return c.Outcome == model.Holding && c.Weight > 1 })
	weight := rapid.Int64Range(1, l.state.Calls[id].Weight-1).Draw(t, "weight")
	l.calls[id].Shrink(weight)
	l.state = l.state.Shrink(id, weight)
	l.checkLevels(t)
}

func (l *lockstep) sleep(d time.Duration) {
	time.Sleep(d)
	l.state = l.state.Advance(d)
}

func (l *lockstep) cancel(t *rapid.T) {
	id := l.pick(t, model.Call.Waits)
	l.cancels[id]()
	l.state = l.state.Cancel(id)
}

func (l *lockstep) control(t *rapid.T) {
	var err error
	switch n := rapid.IntRange(0, 15).Draw(t, "control"); {
	case n < 4:
		l.sleep(time.Second)
		return
	case n < 7 && l.state.HasTotal:
		units := anyCapacity.Draw(t, "total")
		err, l.state = l.ResizeTotal(units), l.state.ResizeTotal(units)
	case n < 10:
		capacity := anyCapacity.Draw(t, "capacity")
		err, l.state = l.Resize(capacity), l.state.Resize(capacity)
	case n < 14:
		l.terms[anyKey.Draw(t, "key")] = anyTerms.Draw(t, "terms")
		l.SetTerms(maps.Clone(l.terms))
		if n < 13 {
			err, l.state = l.Refresh(), l.state.Refresh(l.terms)
		}
	case n < 15 || len(l.calls) < 20:
		err, l.state = l.Reset(), l.state.Reset()
	default:
		l.Close()
		l.state = l.state.Close()
	}
	if !l.state.Closed {
		wantErr(t, err, nil)
	}
}

func (l *lockstep) check(t *rapid.T) {
	synctest.Wait()
	for id, call := range l.calls {
		if want := l.state.Calls[id]; !call.Agrees(want) {
			t.Fatalf("call %d is %v, want %+v", id, call, want)
		}
	}
	l.checkLevels(t)
	active, pending := l.state.Load()
	wantLoad(t, l.Bulkhead.Bulkhead, active, pending)
	if drained := l.Drain(ended()) == nil; drained != (active == 0 && pending == 0) {
		t.Fatalf("drained is %v with %d active and %d pending", drained, active, pending)
	}
}

func (l *lockstep) checkLevels(t *rapid.T) {
	if got, want := l.Describe(), twin.Describe(l.state); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func newLockstep(t *rapid.T, c model.Config, terms map[string]model.Terms) *lockstep {
	b, err := twin.New(c)
	wantErr(t, err, nil)
	t.Cleanup(b.Close)
	if c.MaxWaiters > 0 {
		b.SetMaxWaiters(c.MaxWaiters)
	}
	b.SetTerms(maps.Clone(terms))
	return &lockstep{Bulkhead: b, state: model.New(c), terms: terms}
}

func (l *lockstep) wander(t *rapid.T) {
	t.Repeat(map[string]func(*rapid.T){
		"acquire": l.acquire, "acquire again": l.acquire, "acquire more": l.acquire, "acquire most": l.acquire,
		"release": l.release, "release more": l.release, "shrink": l.shrink, "cancel": l.cancel, "control": l.control, "": l.check,
	})
}

func TestTheBulkheadFollowsItsModel(t *testing.T) {
	for range 2 { // rapid makes only 100 runs, unless -rapid.checks says more
		rapid.Check(t, func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) {
				l := newLockstep(t, drawConfig(t), rapid.MapOf(anyKey, anyTerms).Draw(t, "terms"))
				l.wander(t)
				l.wander(t)
			})
		})
	}
}

// Random calls seldom pass a waiter often enough for units to gather for it. Here light
// calls turn over in a crowd or one by one, with pauses as long as rests and windows.
func TestTheBulkheadFollowsItsModelWhileUnitsGatherForAHeavyWaiter(t *testing.T) {
	heldBack := 0
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			limit := func(capacity int64) model.Limit {
				return model.Limit{Capacity: capacity, QueueCapacity: 8, MaxBypass: permitgate.Unbounded}
			}
			c := model.Config{Key: limit(4), Gathering: true, MaxKeys: 4, Shedding: rapid.Bool().Draw(t, "shedding")}
			if c.HasTotal = rapid.Bool().Draw(t, "has a total"); c.HasTotal {
				c.Total, c.FairShare = limit(rapid.Int64Range(4, 5).Draw(t, "total")), rapid.Bool().Draw(t, "fair")
			}
			l := newLockstep(t, c, map[string]model.Terms{})
			keys, crowd := rapid.SampledFrom(letters[:rapid.IntRange(1, 3).Draw(t, "keys")]), rapid.SampledFrom([]int{2, 7}).Draw(t, "light calls")
			live := func(weight int64) (ids []int) {
				for id, c := range l.state.Calls {
					if c.Weight == weight && (c.Waits() || c.Outcome == model.Holding) {
						ids = append(ids, id)
					}
				}
				return ids
			}
			pauses := []time.Duration{0, 0, 1, 15}
			if rapid.Bool().Draw(t, "has a long holder") { // so that windows grow until they stall
				l.ask(t, model.Request{Key: letters[0], Weight: 2})
				synctest.Wait()
				pauses = []time.Duration{100, 1000, 2900, 3840, 3900}
			}
			for turn := range 70 {
				for weight, calls := range [...]int{1: crowd, 4: 2} {
					for range calls - len(live(int64(weight))) {
						l.ask(t, model.Request{Key: keys.Draw(t, "key"), Weight: int64(weight)})
						synctest.Wait()
					}
				}
				if l.check(t); l.state.HoldsBack() {
					heldBack++
				}
				holders := slices.DeleteFunc(slices.Concat(live(4), live(1)), func(id int) bool { return !l.calls[id].Holds() })
				if len(holders) > 0 {
					l.give(t, holders[rapid.IntRange(0, min(1, len(holders)-1)).Draw(t, "holder")])
				}
				if turn > 15 {
					l.sleep(rapid.SampledFrom(pauses).Draw(t, "pause") * time.Millisecond)
				}
				synctest.Wait()
			}
			l.wander(t)
		})
	})
	if heldBack == 0 {
		t.Error("no units ever gathered")
	}
}

// Nor do they keep a queue standing until it sheds.
func TestTheBulkheadFollowsItsModelWhileItSheds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			c := drawConfig(t)
			long := rapid.SampledFrom([]int{permitgate.Unbounded, 3})
			c.Shedding, c.Key.QueueCapacity, c.Total.QueueCapacity = true, long.Draw(t, "longer queue"), long.Draw(t, "total's longer queue")
			keys := rapid.SampledFrom(letters[:rapid.IntRange(1, len(letters)).Draw(t, "keys")])
			l := newLockstep(t, c, rapid.MapOf(anyKey, anyTerms).Draw(t, "terms"))
			for range rapid.SampledFrom([]int{30, 20, 40, 80}).Draw(t, "turns") {
				for range 2 {
					r := anyRequest.Draw(t, "request")
					r.Key = keys.Draw(t, "busy key")
					l.ask(t, r)
					synctest.Wait()
				}
				if holder := slices.IndexFunc(l.state.Calls, func(c model.Call) bool { return c.Outcome == model.Holding }); holder >= 0 {
					if !l.calls[holder].Holds() {
						t.Fatalf("call %d is %v, want it to hold", holder, l.calls[holder])
					}
					l.give(t, holder)
				}
				synctest.Wait()
			}
			l.wander(t)
		})
	})
}
