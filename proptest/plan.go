package proptest

import (
	"slices"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A plan is the calls of one history.
type plan struct {
	config  call.Config
	scene   []call.Op   // made first, one at a time
	clients [][]call.Op // then these race
}

// plan draws a small gate, and the calls of two to five clients.
func (k *kit) plan(roll dice) plan {
	unit := int64(1)
	if k.Weights && roll.oneIn(8) {
		unit = 1 << 60
	}
	size := roll.upTo(4)
	config, priorities := k.config(roll, size*unit), k.priorities(roll)
	if config.MaxWeight > 0 && !k.Validation {
		config.MaxWeight = max(config.MaxWeight, config.Capacity)
	}
	crowded := k.QueueCapacity && len(priorities) > 1 && !config.Shedding && roll.oneIn(3)
	if crowded {
		config.QueueCapacity = 1 + roll(2)
	}
	var scene []call.Op
	if config.Shedding && k.has(call.Acquire) {
		scene = k.standingQueue(roll, config, priorities)
	} else if config.Gathering && k.Weights && k.has(call.Acquire) && k.has(call.Churn) && size > 1 && config.MaxWait == 0 && roll.oneIn(2) {
		scene = starvation(roll, config.Capacity)
	} else if k.has(call.Acquire) && size > 2 && unit == 1 && k.Weights && roll.oneIn(2) {
		scene = jam(roll, config.Capacity, priorities)
	}
	verbs := []call.Verb{call.Acquire, call.Acquire, call.Acquire, call.Acquire, call.Try, call.Try, call.Cancel, call.Cancel, call.Snapshot}
	if config.MaxWait > 0 || config.Gathering || config.Loan.Interval > 0 {
		verbs = append(verbs, call.Sleep, call.Sleep)
	}
	if config.MaxWeight > 0 {
		verbs = append(verbs, call.Resize)
	}
	if crowded {
		verbs = append(verbs, call.Acquire, call.Screen)
	}
	// A few of the rarer calls in each history: with all of them, few would wait.
	for _, v := range []call.Verb{call.ReleaseUnits, call.Refill, call.Reset, call.ResetAvailable, call.Resize, call.Drain, call.Close, call.ResizeQueue, call.Backlog, call.Screen, call.Shrink, call.Limits} {
		if k.allows(config, v) && roll.oneIn(4) {
			verbs = append(verbs, v)
		}
	}
	verbs = slices.DeleteFunc(verbs, func(v call.Verb) bool { return !k.has(v) })

	clients := make([][]call.Op, 2+roll(4))
	held := make([][]model.ID, len(clients))
	opened := slices.DeleteFunc(slices.Clone(scene), func(op call.Op) bool { return !op.Opens() })
	for _, op := range opened[max(0, len(opened)-4):] {
		c := roll(len(clients))
		held[c] = append(held[c], op.ID)
	}
	for range 8 + roll(24) {
		c := roll(len(clients))
		op := call.Op{Verb: pick(roll, verbs...), N: unit * roll.upTo(size)}
		switch {
		case len(held[c]) > 0 && !roll.oneIn(3):
			op, held[c] = call.Op{Verb: call.Release, ID: held[c][0]}, held[c][1:]
			if other := roll(len(clients)); k.DoubleRelease && roll.oneIn(4) {
				clients[other] = append(clients[other], op)
			}
		case op.Opens():
			op.ID = model.ID(len(opened) + 1)
			op.Dead = op.MayWait() && roll.oneIn(16)
			op.Endless = op.Verb == call.Acquire && !op.Dead && k.has(call.Close) && roll.oneIn(8)
			if op.Verb == call.Acquire {
				op.Priority = pick(roll, priorities...)
			}
			if !k.Weights || roll.oneIn(2) {
				op.N = unit
			}
			opened = append(opened, op)
			if op.Verb != call.Drain {
				held[c] = append(held[c], op.ID)
			}
		case op.Verb == call.Cancel:
			target := call.Op{}
			if len(opened) > 0 {
				target = pick(roll, opened[max(0, len(opened)-3):]...)
			}
			if op.ID = target.ID; !target.MayWait() || target.Endless {
				continue
			}
		case op.Verb == call.Shrink:
			if len(opened) == 0 {
				continue
			}
			op.ID, op.N = pick(roll, opened[max(0, len(opened)-3):]...).ID, op.N-unit
		case op.Verb == call.Limits:
			op.MaxWeight, op.Refuse, op.Strict = unit*int64(roll(5)), roll.oneIn(3), roll.oneIn(2)
		case op.Verb == call.Screen:
			op.Priority = pick(roll, priorities...)
		case op.Verb == call.Sleep:
			op.N = 1
		case op.Verb == call.ResizeQueue:
			op.N = int64(roll(4))
		case op.Verb == call.Resize && (k.Validation || config.MaxWeight > 0):
			op.N = unit * int64(roll(6))
		case op.Verb == call.Resize:
			op.N = config.Capacity + unit*int64(roll(3))
		}
		clients[c] = append(clients[c], op)
	}
	return plan{config, scene, clients}
}

// jam returns calls that leave units free behind a heavy waiter, with light
// callers that use up its passes and heavy ones that may take its place.
func jam(roll dice, capacity int64, priorities []int8) (ops []call.Op) {
	acquire := func(weight int64, priority int8) {
		ops = append(ops, call.Op{Verb: call.Acquire, ID: model.ID(len(ops) + 1), N: weight, Priority: priority})
	}
	for _, weight := range []int64{1, capacity, 1, 1} {
		acquire(weight, slices.Min(priorities))
	}
	for range roll(3) {
		acquire(pick(roll, capacity, capacity, 1), pick(roll, priorities...))
	}
	return ops
}

// starvation returns calls that bring a gathering gate to the last millisecond of a
// rest, to the pass that opens a window, or into that window.
func starvation(roll dice, capacity int64) []call.Op {
	ops := []call.Op{
		{Verb: call.Acquire, ID: 1, N: 1}, {Verb: call.Acquire, ID: 2, N: capacity},
		{Verb: call.Churn, N: 17}, {Verb: call.Sleep, N: 14}, {Verb: call.Sleep, N: 1}, {Verb: call.Churn, N: 1},
	}
	return ops[:4+roll(3)]
}

// standingQueue returns calls that bring a shedding gate to about the switch to
// newest first, or to the shedding of those that came before it.
func (k *kit) standingQueue(roll dice, config call.Config, priorities []int8) []call.Op {
	s, id := k.newScript(config), model.ID(0)
	acquire := func(weight int64, priority int8) {
		id++
		s.add(call.Op{Verb: call.Acquire, ID: id, N: min(weight, s.heaviest()), Priority: priority})
	}
	if !k.Weights && config.Capacity > 1 {
		return nil // its rounds would take more calls than a history has
	}
	if k.Weights && k.has(call.Churn) && 1 < config.Capacity && config.Capacity < 10 && roll.oneIn(2) {
		acquire(1, 0)
		acquire(config.Capacity, slices.Min(priorities))
		s.add(call.Op{Verb: call.Churn, N: config.Capacity*pick[int64](roll, 10, 10, 11, 64, 64) - roll.upTo(2)})
		return s.ops()
	}
	acquire(config.Capacity, 0)
	for turn := range pick(roll, 8, 9, 9, 10, 11, 12, 16) {
		// The judge's work doubles with each waiter that one call can wake.
		for joins := 0; len(s.waiters) < 4+turn/11 && joins < 2; joins++ {
			acquire(config.Capacity, pick(roll, priorities...))
		}
		if len(s.holders) > 0 {
			s.add(call.Op{Verb: call.Release, ID: s.holders[0]})
		}
	}
	return s.ops()
}
