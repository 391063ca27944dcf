package proptest

import (
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/leanovate/gopter"
	"github.com/leanovate/gopter/gen"
	"github.com/leanovate/gopter/prop"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A law holds of every moment in a run. It sees only calls, outcomes and
// snapshots, and so owes nothing to the model's code.
type law struct {
	name     string
	adjust   func(*call.Config) // the gates that it speaks of; nil for all
	holds    func(m *moment) bool
	brokenBy fault
}

var laws = []law{
	{"units are conserved", nil, func(m *moment) bool {
		// What was held, less what came back, plus what was admitted.
		want := big.NewInt(held(m.before))
		switch m.Verb {
		case call.ReleaseUnits:
			want.Sub(want, big.NewInt(min(max(0, m.N), held(m.before))))
		case call.Release:
			want.Sub(want, big.NewInt(min(m.permits[m.ID], held(m.before))))
		}
		want.Add(want, m.admittedUnits())
		return want.Cmp(big.NewInt(held(m.after))) == 0 && invariant(call.Reply{Snapshot: m.after}) == nil
	}, releaseGoesNegative},

	{"no admission exceeds the capacity", nil, func(m *moment) bool {
		return len(m.admitted) == 0 || 0 < m.after.Active && m.after.Active <= m.after.Capacity
	}, sumWrapsAround},

	{"without a bypass bound no waiter that fits is left waiting", func(c *call.Config) { c.MaxBypass = model.Unbounded }, func(m *moment) bool {
		return !slices.ContainsFunc(m.queue, func(w call.Op) bool { return w.N <= m.after.Available })
	}, refillWakesNobody},

	{"the oldest waiter is never left waiting if it fits", nil, func(m *moment) bool {
		return len(m.queue) == 0 || m.queue[0].N > m.after.Available
	}, leaverWakesNobody},

	{"equal weights are served in order", nil, func(m *moment) bool {
		return !slices.ContainsFunc(m.admitted, func(a call.Op) bool {
			return slices.ContainsFunc(m.queue, func(w call.Op) bool { return w.N == a.N && w.ID < a.ID })
		})
	}, lastInFirstOut},

	{"the k-th waiter is passed at most k times the bypass bound", func(c *call.Config) { c.MaxBypass %= 3 }, func(m *moment) bool {
		return !slices.ContainsFunc(m.queue, func(w call.Op) bool { return m.passed[w.ID] > m.place[w.ID]*m.config.MaxBypass }) &&
			m.passedAsOldest <= m.config.MaxBypass
	}, oneBypassTooMany},

	{"a cancelled waiter consumes nothing", nil, func(m *moment) bool {
		if m.Verb != call.Cancel {
			return true
		}
		itself := func(op call.Op) bool { return op.ID == m.ID }
		return m.admittedUnits().Cmp(big.NewInt(m.after.Active-m.before.Active)) == 0 &&
			!slices.ContainsFunc(m.admitted, itself) && !slices.ContainsFunc(m.queue, itself)
	}, abortedTakesAUnit},

	{"a second release changes nothing", nil, func(m *moment) bool {
		return m.Verb != call.Release || m.permits[m.ID] > 0 || m.after == m.before && len(m.out.Woken) == 0
	}, releaseRepeats},

	{"reset never frees a held unit", nil, func(m *moment) bool {
		return m.Verb != call.Reset && m.Verb != call.ResetAvailable || held(m.after) == held(m.before)
	}, resetFreesHeld},
}

func held(s model.Snapshot) int64 { return s.Active - s.Withheld }

// A moment is one call, with a tally of the outcomes up to it.
type moment struct {
	call.Op
	config        call.Config
	out           model.Outcome
	before, after model.Snapshot
	admitted      []call.Op          // by this call
	permits       map[model.ID]int64 // not released before this call

	queue          []call.Op        // after this call; IDs rise with arrival
	place, passed  map[model.ID]int // where each waiter joined, and how often it was passed
	passedAsOldest int
}

func (m *moment) admittedUnits() *big.Int {
	sum := new(big.Int)
	for _, op := range m.admitted {
		sum.Add(sum, big.NewInt(op.N))
	}
	return sum
}

func (m *moment) next(op call.Op, rules machine) {
	if m.Verb == call.Release {
		delete(m.permits, m.ID)
	}
	for _, a := range m.admitted {
		m.permits[a.ID] = a.N
	}
	m.Op, m.admitted, m.before = op, nil, rules.snapshot()
	m.out = rules.apply(op)
	m.after = rules.snapshot()

	if op.Opens() && op.Verb != call.Drain && m.out.Result == model.OK {
		m.admit(op)
	} else if op.Verb == call.Acquire && m.out.Result == model.Waiting {
		m.queue = append(m.queue, op)
		m.place[op.ID] = len(m.queue)
	}
	for _, woken := range m.out.Woken {
		i := slices.IndexFunc(m.queue, func(w call.Op) bool { return w.ID == woken.ID })
		if i < 0 {
			continue // a drain
		}
		if woken.Result == model.OK {
			m.admit(m.queue[i])
		}
		if m.queue = slices.Delete(m.queue, i, i+1); i == 0 {
			m.passedAsOldest = 0
		}
	}
}

func (m *moment) admit(op call.Op) {
	m.admitted = append(m.admitted, op)
	for i, w := range m.queue {
		if w.ID < op.ID {
			m.passed[w.ID]++
			if i == 0 {
				m.passedAsOldest++
			}
		}
	}
}

// A machine is the model, or a faulty ledger to show that a law can fail.
type machine interface {
	apply(call.Op) model.Outcome
	snapshot() model.Snapshot
}

type modelMachine struct{ gate model.Gate }

func (m *modelMachine) snapshot() model.Snapshot { return m.gate.Snapshot() }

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
		if l.adjust != nil {
			l.adjust(&config)
		}
		rules, run := build(config), []string{config.String()}
		m := &moment{config: config, permits: map[model.ID]int64{}, place: map[model.ID]int{}, passed: map[model.ID]int{}}
		opened := model.ID(0)
		for _, op := range ops {
			if op.Opens() {
				opened++
			}
			if op.ID = opened - op.ID; op.Opens() { // a generated ID counts back from the latest
				op.ID = opened
			}
			run = append(run, op.String())
			if m.next(op, rules); !l.holds(m) {
				return "broken by " + strings.Join(run, "; ")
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
	).Map(func(v []any) call.Config {
		return call.Config{Capacity: v[0].(int64), InitialTokens: v[1].(int64), QueueCapacity: v[2].(int), MaxBypass: v[3].(int)}
	})

	// calls is one generator, since gopter's combinators reflect on every value.
	calls = gopter.Gen(func(p *gopter.GenParameters) *gopter.GenResult {
		roll := dice(p.Rng.Intn)
		op := call.Op{
			Verb: pick(roll, call.Acquire, call.Acquire, call.Acquire, call.Try, call.Release, call.Release, call.Cancel),
			ID:   model.ID(roll(8)),
			N:    pick[int64](roll, 1, 1, 1, 1, 2, 2, 3, 5, 8, 0, -1, math.MaxInt64-1, math.MaxInt64),
		}
		if roll.oneIn(5) {
			op.Verb = pick(roll, call.ReleaseUnits, call.Refill, call.Refill, call.Resize, call.Drain, call.Reset, call.ResetAvailable)
		}
		if roll.oneIn(200) {
			op.Verb = call.Close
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
	brokenBy fault
}

func lawProperties() []lawProperty {
	all := []lawProperty{{"a gate with no queue behaves as the cap", gateWithoutQueueIsACap, queueHasASparePlace}}
	for _, l := range laws {
		all = append(all, lawProperty{l.name, l.property, l.brokenBy})
	}
	return all
}

func checkLaw(p gopter.Prop, seed uint64, runs int) *gopter.TestResult {
	parameters := gopter.DefaultTestParametersWithSeed(int64(seed))
	parameters.MinSuccessfulTests, parameters.MinSize, parameters.MaxSize = runs, 20, 120
	return p.Check(parameters)
}

func TestTheModelObeysEveryLaw(t *testing.T) {
	soak(t, "SOAK_LAWS", "runs of the laws", func(seed uint64) (runs int, _ error) {
		for _, l := range lawProperties() {
			result := checkLaw(l.of(theModel), seed, 200)
			if runs += result.Succeeded; !result.Passed() {
				var report strings.Builder
				gopter.NewFormatedReporter(false, 120, &report).ReportTestResult(l.name, result)
				return runs, fmt.Errorf("%s", &report)
			}
		}
		return runs, nil
	})
}

func TestEachLawRejectsAFault(t *testing.T) {
	for _, l := range lawProperties() {
		faulty := func(c call.Config) machine { return newLedger(c, l.brokenBy) }
		if result := checkLaw(l.of(faulty), 1, 2000); result.Status != gopter.TestFailed {
			t.Errorf("%q did not notice that %s: %v %v", l.name, l.brokenBy, result.Status, result.Error)
		}
	}
}
