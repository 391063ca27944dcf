package proptest

import (
	"slices"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// plan draws a small gate, and the calls of two to five clients.
func (k *kit) plan(roll dice) (call.Config, [][]call.Op) {
	unit := int64(1)
	if k.Weights && roll.oneIn(8) {
		unit = 1 << 60
	}
	size := roll.upTo(4)
	config := k.config(roll, size*unit)
	verbs := []call.Verb{call.Acquire, call.Acquire, call.Acquire, call.Acquire, call.Try, call.Try, call.Cancel, call.Cancel, call.Snapshot}
	if config.MaxWait > 0 {
		verbs = append(verbs, call.Sleep, call.Sleep)
	}
	// A few of the rarer calls in each history: with all of them, few would wait.
	for _, v := range []call.Verb{call.ReleaseUnits, call.Refill, call.Reset, call.ResetAvailable, call.Resize, call.Drain, call.Close} {
		if roll.oneIn(4) {
			verbs = append(verbs, v)
		}
	}
	verbs = slices.DeleteFunc(verbs, func(v call.Verb) bool { return !k.has(v) })

	clients := make([][]call.Op, 2+roll(4))
	held := make([][]model.ID, len(clients))
	var opened []call.Op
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
		case op.Verb == call.Sleep:
			op.N = 1
		case op.Verb == call.Resize && k.Validation:
			op.N = unit * int64(roll(6))
		case op.Verb == call.Resize:
			op.N = config.Capacity + unit*int64(roll(3))
		}
		clients[c] = append(clients[c], op)
	}
	return config, clients
}
