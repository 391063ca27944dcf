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

func (l *lockstep) cancel(t *rapid.T) {
	id := l.pick(t, model.Call.Waits)
	l.cancels[id]()
	l.state = l.state.Cancel(id)
}

func (l *lockstep) control(t *rapid.T) {
	var err error
	switch n := rapid.IntRange(0, 15).Draw(t, "control"); {
	case n < 4:
		time.Sleep(time.Second)
		l.state = l.state.Advance(time.Second)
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
	b.SetTerms(maps.Clone(terms))
	return &lockstep{Bulkhead: b, state: model.New(c), terms: terms}
}

func (l *lockstep) wander(t *rapid.T) {
	t.Repeat(map[string]func(*rapid.T){
		"acquire": l.acquire, "acquire again": l.acquire, "acquire more": l.acquire, "acquire most": l.acquire,
		"release": l.release, "release more": l.release, "cancel": l.cancel, "control": l.control, "": l.check,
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

// Random calls seldom pass one waiter often enough for its units to be kept.
func TestTheBulkheadFollowsItsModelWhileUnitsGatherForAHeavyWaiter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			six := model.Limit{Capacity: 6, QueueCapacity: 3, MaxBypass: permitgate.Unbounded}
			l := newLockstep(t, model.Config{Key: six, Total: six, HasTotal: true, FairShare: true, MaxKeys: 4}, map[string]model.Terms{})
			for _, r := range []model.Request{{Key: "a", Weight: 3}, {Key: "a", Weight: 1}, {Key: "b", Weight: 3}} {
				l.ask(t, r)
				l.check(t)
			}
			for range rapid.IntRange(15, 18).Draw(t, "passes") {
				l.ask(t, model.Request{Key: "a", Weight: 1})
				if l.check(t); l.calls[len(l.calls)-1].Holds() {
					l.give(t, len(l.calls)-1)
				}
			}
			l.wander(t)
		})
	})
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
