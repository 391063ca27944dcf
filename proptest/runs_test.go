package proptest

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A run is what a law is tried on.
type run struct {
	call.Config
	ops []call.Op
}

// A limit turns any run into one that a law speaks of.
type limit func(*run)

func bypass(n int) limit            { return func(r *run) { r.MaxBypass = n } }
func maxWeight(n int64) limit       { return func(r *run) { r.MaxWeight = n } }
func maxWait(d time.Duration) limit { return func(r *run) { r.MaxWait = d } }
func smallBypass(r *run)            { r.MaxBypass %= 3 }
func noShedding(r *run)             { r.Shedding = false }

func onePriority(r *run) {
	for i := range r.ops {
		r.ops[i].Priority = 0
	}
}

func unitWeights(r *run) {
	for i := range r.ops {
		if r.ops[i].Opens() {
			r.ops[i].N = 1
		}
	}
}

// standing makes a small shedding gate of one size, and puts a spell of overload
// in the place of each resize.
func standing(r *run) {
	r.Shedding, r.Capacity = true, 1+r.Capacity%3
	var ops []call.Op
	for _, op := range r.ops {
		if op.Verb != call.Resize {
			ops = append(ops, op)
			continue
		}
		acquire, release := call.Op{Verb: call.Acquire, N: 1}, call.Op{Verb: call.ReleaseUnits, N: 1}
		ops = append(ops, slices.Repeat([]call.Op{acquire}, 5)...)
		ops = append(ops, slices.Repeat([]call.Op{acquire, release}, 4+9*int(op.ID))...)
	}
	r.ops = ops
}

func oftenStanding(r *run) {
	if r.Shedding {
		standing(r)
	}
}

// A machine is the model, or a faulty ledger to show that a law can fail.
type machine interface {
	apply(call.Op) model.Outcome
	snapshot() model.Snapshot
	backlog() (units, heaviest int64)
}

type modelMachine struct{ gate model.Gate }

func (m *modelMachine) snapshot() model.Snapshot { return m.gate.Snapshot() }

func (m *modelMachine) backlog() (units, heaviest int64) { return m.gate.Backlog() }

func (m *modelMachine) apply(op call.Op) (out model.Outcome) {
	m.gate, out = op.Apply(m.gate)
	return out
}

func theModel(c call.Config) machine {
	gate, _ := c.Model()
	return &modelMachine{gate}
}

func (l law) property(build func(call.Config) machine) gopter.Prop {
	return prop.ForAll(func(config call.Config, ops []call.Op) string {
		r := run{config, slices.Clone(ops)}
		for _, narrow := range l.scope {
			narrow(&r)
		}
		rules, m, opened := build(r.Config), newMoment(r.Config), model.ID(0)
		for i, op := range r.ops {
			if op.Opens() {
				opened++
			}
			if op.ID = opened - op.ID; op.Opens() { // a generated ID counts back from the latest
				op.ID = opened
			}
			r.ops[i] = op
			if m.next(op, rules); !l.holds(m) {
				return fmt.Sprint("broken by ", r.Config, r.ops[:i+1])
			}
		}
		return ""
	}, configs, gen.SliceOf(calls))
}

var (
	configs = gopter.CombineGens(
		gen.OneConstOf(int64(1), int64(2), int64(3), int64(5), int64(8), int64(math.MaxInt64)),
		gen.OneConstOf(int64(0), int64(2), int64(math.MaxInt64), int64(math.MaxInt64)),
		gen.OneConstOf(0, 2, model.Unbounded, model.Unbounded),
		gen.OneConstOf(0, 1, 2, model.Unbounded),
		gen.OneConstOf(time.Duration(0), time.Duration(0), 3*time.Millisecond),
		gen.OneConstOf(int64(0), int64(0), int64(0), int64(5), int64(math.MaxInt64)),
		gen.Bool(),
	).Map(func(v []any) call.Config {
		return call.Config{
			Capacity: v[0].(int64), InitialTokens: v[1].(int64), QueueCapacity: v[2].(int), MaxBypass: v[3].(int),
			MaxWait: v[4].(time.Duration), MaxWeight: v[5].(int64), Shedding: v[6].(bool),
		}
	})

	// calls is one generator, since gopter's combinators reflect on every value.
	calls = gopter.Gen(func(p *gopter.GenParameters) *gopter.GenResult {
		roll := dice(p.Rng.Intn)
		op := call.Op{
			Verb: pick(roll, call.Acquire, call.Acquire, call.Acquire, call.Try, call.Release, call.Release, call.Cancel),
			ID:   model.ID(roll(8)),
			N:    pick[int64](roll, 1, 1, 1, 1, 2, 2, 3, 5, 8, 0, -1, math.MaxInt64-1, math.MaxInt64),
		}
		if roll.oneIn(4) {
			op.Verb = pick(roll, call.ReleaseUnits, call.Refill, call.Refill, call.Resize, call.Drain, call.Reset, call.ResetAvailable, call.ResizeQueue, call.Sleep)
		}
		if roll.oneIn(200) {
			op.Verb = call.Close
		}
		switch op.Verb {
		case call.Acquire:
			op.Priority = pick(roll, 0, 0, 0, 0, 1, -1, int8(roll(256)))
		case call.Sleep:
			op.N = roll.upTo(2)
		}
		op.Dead = op.MayWait() && roll.oneIn(20)
		return gopter.NewGenResult(op, gopter.NoShrinker)
	})
)

// gateWithoutQueueIsACap compares two machines, so it is not a law of moments.
func gateWithoutQueueIsACap(build func(call.Config) machine) gopter.Prop {
	return prop.ForAll(func(capacity int64, admits []bool) bool {
		config := call.Defaults(capacity)
		config.QueueCapacity = 0
		gate := build(config)
		limit, _ := model.NewCap(capacity)
		for i, admit := range admits {
			op, result := call.Op{Verb: call.ReleaseUnits, N: 1}, model.OK
			if admit {
				op = call.Op{Verb: call.Acquire, ID: model.ID(i), N: 1}
				limit, result = limit.Admit()
			} else {
				limit = limit.Release()
			}
			want := map[model.Result]model.Result{model.OK: model.OK, model.LimitExceeded: model.QueueFull}[result]
			if gate.apply(op).Result != want || gate.snapshot().Active != limit.Snapshot() {
				return false
			}
		}
		return true
	}, gen.Int64Range(1, 6), gen.SliceOf(gen.Bool()))
}

type lawProperty struct {
	name     string
	of       func(build func(call.Config) machine) gopter.Prop
	brokenBy []fault
}

func lawProperties() []lawProperty {
	properties := []lawProperty{{"a gate with no queue behaves as the cap", gateWithoutQueueIsACap, []fault{queueHasASparePlace}}}
	for _, l := range laws {
		properties = append(properties, lawProperty{l.name, l.property, l.brokenBy})
	}
	return properties
}

func checkLaw(p gopter.Prop, seed uint64, runs, shrinks int) *gopter.TestResult {
	parameters := gopter.DefaultTestParametersWithSeed(int64(seed))
	parameters.MinSuccessfulTests, parameters.MinSize, parameters.MaxSize = runs, 20, 120
	parameters.MaxShrinkCount = shrinks
	return p.Check(parameters)
}

func TestTheModelObeysEveryLaw(t *testing.T) {
	soak(t, "SOAK_LAWS", "runs of the laws", func(seed uint64) (runs int, _ error) {
		for _, l := range lawProperties() {
			result := checkLaw(l.of(theModel), seed, 120, 1000)
			if runs += result.Succeeded; !result.Passed() {
				var report strings.Builder
				gopter.NewFormatedReporter(false, 120, &report).ReportTestResult(l.name, result)
				return runs, fmt.Errorf("%s", &report)
			}
		}
		return runs, nil
	})
}

func TestEachLawRejectsItsFaults(t *testing.T) {
	for _, l := range lawProperties() {
		for _, f := range l.brokenBy {
			faulty := func(c call.Config) machine { return newLedger(c, f) }
			if result := checkLaw(l.of(faulty), 1, 5000, 0); result.Status != gopter.TestFailed {
				t.Errorf("%q did not notice that %s: %v %v", l.name, f, result.Status, result.Error)
			}
		}
	}
}

// So each rejection above is the fault's doing.
func TestTheFaultyLedgerObeysEveryLawWithoutItsFault(t *testing.T) {
	for _, l := range lawProperties() {
		if result := checkLaw(l.of(func(c call.Config) machine { return newLedger(c, noFault) }), 1, 40, 1000); !result.Passed() {
			t.Errorf("%q: %v %v", l.name, result.Labels, result.Error)
		}
	}
}
