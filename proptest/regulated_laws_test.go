package proptest

import (
	"testing"
	"time"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// These laws are of rules 21 to 25, which the faulty ledger lacks. Each is shown to be
// able to fail on a model that was given other settings, or other calls, than it speaks of.
var regulatedLaws = []struct {
	name     string
	of       func(spoil func(*run)) gopter.Prop
	spoiled  string
	spoiling func(*run)
}{
	{"a heavy waiter is served within 64 holds, 16 passes, and two more for each doubling", heavyIsServed, "no gathering", func(r *run) { r.Gathering = false }},
	{"light callers are held back for at most a sixteenth of the time", lightGoOn, "a bypass bound", bypass(16)},
	{"only waiters get lent units, and only up to the ceiling", loansAreBounded, "a greater loan", func(r *run) { r.Loan.Most++ }},
	{"a caller that outweighs the capacity runs alone, and an idle gate keeps nobody waiting", oversizeRunsAlone, "no running alone", func(r *run) { r.RunsAlone = false }},
	{"a refusing gate of no capacity admits nobody and keeps nobody", refusalIsTotal, "no refusal", eachCall(func(op *call.Op) { op.Refuse = false })},
	{"what is held is the least weight that each live permit has had", shrinksAddUp, "no shrinking", eachCall(func(op *call.Op) {
		if op.Verb == call.Shrink {
			op.N = -1
		}
	})},
}

func TestTheModelObeysTheLawsOfTimeAndRegulation(t *testing.T) {
	for _, l := range regulatedLaws {
		if result := checkLaw(l.of(func(*run) {}), rapidFlag[uint64]("seed"), 200, 100); !result.Passed() {
			t.Errorf("%q: %v %v", l.name, result.Args, result.Error)
		}
		if result := checkLaw(l.of(l.spoiling), 1, 2000, 0); result.Status != gopter.TestFailed {
			t.Errorf("%q did not notice %s: %v %v", l.name, l.spoiled, result.Status, result.Error)
		}
	}
}

func eachCall(change func(*call.Op)) func(*run) {
	return func(r *run) {
		for i := range r.ops {
			change(&r.ops[i])
		}
	}
}

// starving returns a gate on which call 1 holds a unit, and call 2 waits for them all.
func starving(capacity int64, spoil func(*run)) model.Gate {
	r := run{Config: call.Config(model.Defaults(capacity))}
	spoil(&r)
	g, _ := r.Model()
	g, _ = g.TryAcquire(1, 1)
	g, _ = g.AcquireAt(0, 2, capacity, false)
	return g
}

// heavyIsServed has each light caller try just before the last one releases.
func heavyIsServed(spoil func(*run)) gopter.Prop {
	return prop.ForAll(func(capacity int64, scale int) bool {
		g, gap, holder := starving(capacity, spoil), time.Millisecond<<scale, model.ID(1)
		for next := model.ID(3); next < model.ID(3+96+16+2*scale); next++ { // a hold is a gap and a half
			g, _ = g.TryAcquire(next, 1)
			g, _ = g.Sleep(gap / 2)
			g, _ = g.ReleasePermit(holder)
			if g, _ = g.Sleep(gap / 2); g.Snapshot().Pending == 0 {
				return true
			}
			holder = next
		}
		return false
	}, gen.Int64Range(2, 9), gen.IntRange(0, 20))
}

func lightGoOn(spoil func(*run)) gopter.Prop {
	return prop.ForAll(func(capacity int64, tries []int64) bool {
		g, elapsed, heldBack := starving(capacity, spoil), 0, 0
		for _, n := range tries {
			for range 10 {
				g, _ = call.Op{Verb: call.Churn, N: n}.Apply(g)
				if _, out := g.TryAcquire(3, 1); out.Result != model.OK {
					heldBack++
				}
				g, _ = g.Sleep(time.Millisecond)
				if elapsed++; 16*heldBack > elapsed {
					return false
				}
			}
		}
		return true
	}, gen.Int64Range(2, 9), gen.SliceOf(gen.Int64Range(0, 3)))
}

// always plays random calls, of which pick makes some into others, and holds each step
// to the law. The law sees the calls as they were before spoil.
func always(c call.Config, spoil func(*run), pick func(call.Op) call.Op, newLaw func() func(call.Op, model.Outcome, model.Snapshot) bool) gopter.Prop {
	return prop.ForAll(func(drawn []call.Op) bool {
		var meant []call.Op
		opened := model.ID(0)
		for _, op := range drawn {
			if op = pick(op); op.Opens() {
				opened++
				op.ID = opened
			} else {
				op.ID = opened - op.ID
			}
			meant = append(meant, op)
		}
		r := run{c, append([]call.Op(nil), meant...)}
		spoil(&r)
		g, _ := r.Model()
		holds := newLaw()
		for i, op := range r.ops {
			var out model.Outcome
			if g, out = op.Apply(g); !holds(meant[i], out, g.Snapshot()) {
				return false
			}
		}
		return true
	}, gen.SliceOf(calls))
}

// orElse keeps the calls of callers, and makes any other into what control gives.
func orElse(control func(call.Op) call.Op) func(call.Op) call.Op {
	return func(op call.Op) call.Op {
		if op.Opens() || op.Verb == call.Release || op.Verb == call.Cancel {
			return op
		}
		return control(op)
	}
}

func stateless(holds func(call.Op, model.Outcome, model.Snapshot) bool) func() func(call.Op, model.Outcome, model.Snapshot) bool {
	return func() func(call.Op, model.Outcome, model.Snapshot) bool { return holds }
}

func admitsNewcomer(op call.Op, out model.Outcome) bool {
	return (op.Verb == call.Acquire || op.Verb == call.Try) && out.Result == model.OK
}

func loansAreBounded(spoil func(*run)) gopter.Prop {
	c := call.Defaults(3)
	c.MaxBypass, c.Loan = 0, model.Loan{Interval: time.Millisecond, Amount: 1, Most: 2}
	sleep := orElse(func(call.Op) call.Op { return call.Op{Verb: call.Sleep, N: 1} })
	return always(c, spoil, func(op call.Op) call.Op { op.Priority = 0; return sleep(op) },
		stateless(func(op call.Op, out model.Outcome, s model.Snapshot) bool {
			return s.Active <= 5 && s.Capacity <= 5 && (s.Pending > 0 || s.Capacity == 3) && (!admitsNewcomer(op, out) || s.Active <= 3)
		}))
}

func oversizeRunsAlone(spoil func(*run)) gopter.Prop {
	c := call.Defaults(3)
	c.MaxWeight, c.RunsAlone = 8, true
	return always(c, spoil, orElse(func(op call.Op) call.Op { return call.Op{Verb: call.Release, ID: op.ID} }),
		stateless(func(_ call.Op, _ model.Outcome, s model.Snapshot) bool {
			alone := s.Active == 5 || s.Active == 8 // the two weights above the capacity that calls have
			return (s.Active <= 3 || alone) && (s.Active > 0 || s.Pending == 0)
		}))
}

func refusalIsTotal(spoil func(*run)) gopter.Prop {
	limits := orElse(func(op call.Op) call.Op {
		return call.Op{Verb: call.Limits, N: 3 * int64(op.ID%2), MaxWeight: 3, Refuse: op.ID%2 == 0}
	})
	return always(call.Defaults(3), spoil, limits, func() func(call.Op, model.Outcome, model.Snapshot) bool {
		refusing := false
		return func(op call.Op, out model.Outcome, s model.Snapshot) bool {
			if op.Verb == call.Limits {
				refusing = op.Refuse
			}
			return refusing && s.Pending == 0 && !admitsNewcomer(op, out) || !refusing && out.Result != model.Refused
		}
	})
}

func shrinksAddUp(spoil func(*run)) gopter.Prop {
	shrink := orElse(func(op call.Op) call.Op { return call.Op{Verb: call.Shrink, ID: op.ID, N: op.N} })
	return always(call.Defaults(8), spoil, shrink, func() func(call.Op, model.Outcome, model.Snapshot) bool {
		asked, held := map[model.ID]int64{}, map[model.ID]int64{}
		return func(op call.Op, out model.Outcome, s model.Snapshot) bool {
			switch {
			case admitsNewcomer(op, out):
				held[op.ID] = op.N
			case op.Verb == call.Acquire:
				asked[op.ID] = op.N
			case op.Verb == call.Release:
				held[op.ID] = 0
			case op.Verb == call.Shrink && op.N >= 0:
				held[op.ID] = min(held[op.ID], op.N)
			}
			for _, w := range out.Woken {
				if w.Result == model.OK {
					held[w.ID] = asked[w.ID]
				}
			}
			var sum int64
			for _, units := range held {
				sum += units
			}
			return sum == s.Active
		}
	})
}
