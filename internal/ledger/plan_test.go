package ledger

import (
	"fmt"
	"math"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// A follower is a ledger used as the actor uses it: callers do what the plan
// covers, and it hears of that only when one needs it.
type follower struct {
	Ledger[string]
	plan      Plan[string]
	known, at Position
	joined    []*waiter
}

func (f *follower) catchUp() {
	f.CatchUp(&f.plan, f.known, f.at, f.joined)
	f.known, f.joined = f.at, nil
}

func (f *follower) message(apply func()) {
	f.catchUp()
	f.Advance()
	apply()
	f.Plan(&f.plan, 4)
	f.known, f.at = Position{Held: f.Held}, Position{Held: f.Held}
}

func (f *follower) acquire(w *waiter, mayWait bool) {
	var t Tally
	f.plan.TallyAt(f.at, &t)
	admitted, err := t.Judge(w.Weight, w.Priority, mayWait)
	if err != nil {
		f.Decide(w, err)
	} else if at, covered := f.plan.Admit(f.at, w.Weight); admitted && covered {
		f.at = at
		f.Decide(w, nil)
	} else if at, covered := f.plan.Join(f.at, w.Weight, w.Priority); !admitted && covered {
		f.at, f.joined = at, append(f.joined, w)
	} else {
		f.message(func() { f.Acquire(w, mayWait) })
	}
}

func (f *follower) release(units int64) {
	at, covered := f.plan.Release(f.at, units)
	if !covered {
		f.message(func() { f.Release(units) })
		return
	}
	for _, s := range f.plan.Next[f.at.Granted:at.Granted] {
		f.Decide(s.Waiter, nil)
		*s.Waiter = waiter{Call: s.Waiter.Call, Weight: -1, Priority: math.MaxInt8} // as if reused
	}
	f.at = at
}

// checkRoutine holds what the routine covers here to the general moves.
func (f *follower) checkRoutine(t *rapid.T) (covers bool) {
	p, r, at := &f.plan, f.plan.Routine, f.at
	if at.Held != p.Start.Held {
		return false
	}
	if at.Granted < r.Grants {
		to, covered := p.Release(at, r.Weight)
		if want := (Position{at.Held, at.Granted + 1, at.Joined}); !covered || to != want || p.Pending(to) == 0 || r.Weight > at.Held {
			t.Fatalf("a routine release at %+v goes to %+v, covered %v", at, to, covered)
		}
	}
	if at.Joined < r.Joins {
		var tally Tally
		p.TallyAt(at, &tally)
		admitted, err := tally.Judge(r.Weight, r.Priority, true)
		if _, covered := p.Join(at, r.Weight, r.Priority); admitted || err != nil || !covered {
			t.Fatalf("a routine join at %+v: admitted %v, error %v, covered %v", at, admitted, err, covered)
		}
	}
	return at.Granted < r.Grants && at.Joined < r.Joins
}

func TestFollowingAPlanIsTheSameAsAskingTheLedger(t *testing.T) {
	var shedding, planned, routine int
	rapid.Check(t, func(t *rapid.T) {
		c := config(rapid.Int64Range(1, 4).Draw(t, "capacity"))
		c.QueueCapacity = rapid.SampledFrom([]int{math.MaxInt, 12, 2}).Draw(t, "queue")
		c.MaxBypass = rapid.SampledFrom([]int{Unbounded, 0, 2}).Draw(t, "bypass")
		c.Shedding = rapid.Bool().Draw(t, "shedding")
		c.Gathers = c.MaxBypass == Unbounded && rapid.Bool().Draw(t, "gathers")
		c.MaxWeight = rapid.SampledFrom([]int64{0, 0, c.Capacity + 1}).Draw(t, "max weight")
		c.RunsAlone = c.MaxWeight > 0 && rapid.Bool().Draw(t, "runs alone")
		if c.MaxWeight == 0 && rapid.IntRange(0, 4).Draw(t, "lends") == 0 {
			c.Loan = Loan{Interval: 10 * time.Millisecond, Amount: 1, Most: 3}
		}
		weights := rapid.Int64Range(1, rapid.Int64Range(1, max(c.Capacity, c.MaxWeight)).Draw(t, "heaviest"))
		priorities := rapid.Int8Range(-rapid.Int8Range(0, 2).Draw(t, "lowest"), 0)

		var now time.Duration
		clock := func() time.Duration { return now }
		asked, f := New[string](c, nil, clock), follower{Ledger: New[string](c, nil, clock)}
		f.plan.Start.Books = f.Books
		for step := range 300 {
			switch move := rapid.IntRange(0, 9).Draw(t, "move"); {
			case move%2 == 0 || move == 1:
				w := waiter{Call: fmt.Sprint(step), Weight: weights.Draw(t, "weight"), Priority: priorities.Draw(t, "priority")}
				asked.Acquire(new(w), move != 1)
				f.acquire(new(w), move != 1)
			case move == 9 && step%4 > 0:
				f.catchUp()
			case move == 9:
				if f.plan.Pending(f.at) == 0 {
					f.message(func() {}) // an actor hears at once that its queue has emptied
				}
				now += rapid.SampledFrom([]time.Duration{1, 15, 30}).Draw(t, "pause") * time.Millisecond
				asked.Advance()
				f.message(func() {})
			default:
				units := min(asked.Held, weights.Draw(t, "units"))
				asked.Release(units)
				f.release(units)
			}
			got, want := decisions(&f.Ledger), decisions(&asked)
			if got != want || f.at.Held != asked.Held || f.plan.Pending(f.at) != asked.Pending() {
				t.Fatalf("step %d decided %q, want %q; at %+v, want %+v", step, got, want, f.at, asked.Tally())
			}
			if f.plan.shedding {
				shedding++
			}
			if f.at.Granted > 0 {
				planned++
			}
			if f.checkRoutine(t) {
				routine++
			}
		}
	})
	if shedding == 0 || planned == 0 || routine == 0 {
		t.Errorf("%d steps were made while shedding, %d after a planned grant and %d in a routine; want some of each", shedding, planned, routine)
	}
}

// Only the race detector can fail this. Callers go on past the position that the actor has
// read, and the waiters that they wake are used again at once.
func TestCatchingUpTouchesNoWaiterThatCallersMayBeReusing(t *testing.T) {
	for _, sheds := range []bool{false, true} {
		for granted := range 3 {
			r := gathers(1)
			r.Shedding = sheds
			s := timed(t, r)
			s.crowd("w", 4)
			var p Plan[string]
			s.Plan(&p, 4)
			var callers sync.WaitGroup
			callers.Go(func() {
				for _, slot := range p.Next {
					w := slot.Waiter
					w.Call, w.Weight, w.Since, w.Err, w.Priority = "reused", 9, 9, nil, 9
				}
			})
			s.CatchUp(&p, Position{Held: 1}, Position{Held: 1, Granted: granted, Joined: 2}, []*waiter{{Weight: 1}, {Weight: 1}})
			if callers.Wait(); len(p.Next) != 4 || s.Pending() != 6-granted {
				t.Errorf("%d were planned, and %d wait", len(p.Next), s.Pending())
			}
		}
	}
}
