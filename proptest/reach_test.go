package proptest

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A generator that drifted away from the edges would pass without a word. These
// tests play what it writes on the faulty ledger, without a fault, which notes
// the states that no outcome shows.

// A survey says of each state whether it has been reached. A nil one only plays.
type survey map[string]bool

func (s survey) note(states map[string]bool) {
	for state, now := range states {
		s[state] = s[state] || now
	}
}

func (s survey) ledger(c call.Config) *ledger {
	l := newLedger(c, noFault)
	l.seen = s
	return l
}

func (s survey) play(l *ledger, op call.Op) model.Outcome {
	if op.Verb == call.Churn {
		for range op.N {
			if s.play(l, call.Op{Verb: call.Try, N: 1}).Result == model.OK {
				s.play(l, call.Op{Verb: call.Release})
			}
		}
		return model.Outcome{}
	}
	if s == nil {
		return l.apply(op)
	}
	before := l.snapshot()
	out := l.apply(op)
	s[out.Result.String()] = true
	for _, w := range out.Woken {
		s["woken: "+w.Result.String()] = true
	}
	putOut := slices.ContainsFunc(out.Woken, func(w model.Wake) bool { return w.Result == model.QueueFull })
	s.note(map[string]bool{
		"putting out above a lowered bound": putOut && before.Pending > before.QueueCapacity,
		"a waiter outlasts a shrink to 0":   op.Verb == call.Resize && l.Capacity == 0 && len(l.queue) > 0,
		"a waiter outweighs the capacity":   op.Verb == call.Acquire && out.Result == model.Waiting && op.N > l.Capacity,
	})
	return out
}

// require fails for any state that was looked for and not reached, and for any
// of those named that was not even looked for.
func (s survey) require(t *testing.T, named ...string) {
	for _, state := range named {
		s.note(map[string]bool{state: false})
	}
	for state, reached := range s {
		if !reached {
			t.Errorf("never reached: %s", state)
		}
	}
}

var shedStates = []string{
	"woken: shed", "woken: queue full", "shedding ends", "a newcomer brings on the switch",
	"one that came before the switch is shed", "one that came after the switch is shed",
	"a heavy first waiter keeps its place by its units",
}

func TestScriptsReachEveryResultAndTheEnginesEdges(t *testing.T) {
	k := mustKit(t, faultyGate(noFault))
	setFlag(t, "rapid.checks", scriptsPerRound)
	setFlag(t, "rapid.seed", "1")
	inFull(t)
	reached := survey{}
	rapid.Check(t, func(t *rapid.T) {
		s := k.write(t)
		l := reached.ledger(s.config)
		crowd, handOffs := 0, 0
		for _, st := range s.steps {
			before, rounds := l.snapshot(), l.rounds
			reached.play(l, st.Op)
			if crowd++; !st.commutes || !st.Hurry {
				crowd = 0
			}
			if handOffs++; st.Verb != call.Release || len(st.want.Woken) == 0 {
				handOffs = 0
			}
			if st.want.Result == model.Waiting {
				reached[fmt.Sprint("a waiter of priority ", st.Priority)] = true
			}
			moved := st.after.Active - before.Active
			reached.note(map[string]bool{
				"over 256 waiters":                   st.after.Pending > 256,
				"over 256 woken at once":             len(st.want.Woken) > 256,
				"over 64 cancelled at once":          crowd > 64,
				"a change above 45 bits, contended":  before.Pending > 0 && st.after.Pending > 0 && max(moved, -moved) > 1<<45,
				"a drain behind waiters":             st.Verb == call.Drain && st.want.Result == model.Waiting && before.Pending > 0,
				"a pass under a bypass bound":        st.Opens() && moved > 0 && before.Pending > 0 && s.config.MaxBypass != model.Unbounded,
				"negative available":                 st.after.Available < 0,
				"a backlog that saturates":           st.reply.Backlog[0] == math.MaxInt64 && st.after.Pending > 1,
				"the switch amid a run of hand-offs": rounds == 9 && l.rounds == 10 && handOffs > 3 && st.after.Pending > 2,
			})
		}
	})
	named := slices.Clone(shedStates)
	for _, r := range []model.Result{model.InvalidConfig, model.InvalidWeight, model.QueueFull, model.TooHeavy, model.Unavailable, model.ContextDone, model.Closed} {
		named = append(named, r.String())
	}
	for _, r := range []model.Result{model.OK, model.WaitTimeout, model.Reset, model.TooHeavy, model.Unavailable, model.ContextDone, model.Closed} {
		named = append(named, "woken: "+r.String())
	}
	for priority := math.MinInt8; priority <= math.MaxInt8; priority++ {
		named = append(named, fmt.Sprint("a waiter of priority ", priority))
	}
	reached.require(t, named...)
}

// turns has the clients take turns, which is one order that a history can have.
func (p plan) turns() (calls []call.Op) {
	for turn := range len(slices.Concat(p.clients...)) {
		for _, ops := range p.clients {
			if turn < len(ops) {
				calls = append(calls, ops[turn])
			}
		}
	}
	return calls
}

// Only what the clients reach counts, and not what the scene does.
func TestHistoriesReachSheddingAndPuttingOut(t *testing.T) {
	k := mustKit(t, faultyGate(noFault))
	reached := survey{}
	for i := range historiesPerRound {
		p := k.plan(historyDice(1, i))
		l := newLedger(p.config, noFault)
		for _, op := range p.scene {
			survey(nil).play(l, op)
		}
		l.seen = reached
		for _, op := range p.turns() {
			reached.play(l, op)
		}
	}
	delete(reached, "a heavy first waiter keeps its place by its passes") // too rare in twenty calls
	reached.require(t, shedStates...)
}
