package proptest

import (
	"math"
	"time"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// dice return a number from 0 to n-1. Rapid shrinks a failure towards 0, so
// every choice puts its plainest case there.
type dice func(n int) int

func (roll dice) oneIn(n int) bool { return roll(n) == n-1 }

func (roll dice) upTo(n int64) int64 { return 1 + int64(roll(int(n))) }

func pick[T any](roll dice, from ...T) T { return from[roll(len(from))] }

func (k *kit) defaults(capacity int64) call.Config {
	c := call.Defaults(capacity)
	if !k.Bypass && !k.MaxBypass {
		c.MaxBypass = 0
	}
	c.Gathering = k.Gathering && c.MaxBypass == model.Unbounded
	return c
}

// allows reports whether a gate of that configuration can take calls of that kind.
func (k *kit) allows(c call.Config, v call.Verb) bool {
	backpressureLacksIt := v == call.Resize || v == call.Limits || v == call.ReleaseUnits
	if v == call.Screen && c.FairShare {
		return false // there it may let through a caller that is then refused
	}
	return k.has(v) && (!backpressureLacksIt || c.Loan.Interval == 0)
}

// priorities draws those that one gate's callers pick from.
func (k *kit) priorities(roll dice) []int8 {
	if !k.hasPriorities() {
		return []int8{0}
	}
	switch roll(6) {
	case 0, 1:
		return []int8{0}
	case 2:
		return []int8{0, 0, pick[int8](roll, 1, -1)}
	case 3:
		return []int8{0, 1, -1}
	case 4:
		return []int8{0, math.MaxInt8, math.MinInt8, int8(roll(256))}
	}
	return everyPriority
}

var everyPriority = func() (all []int8) {
	for p := range 256 {
		all = append(all, int8(p))
	}
	return all
}()

// config varies the options that the subject has.
func (k *kit) config(roll dice, capacity int64) call.Config {
	c := k.defaults(capacity)
	if k.MaxBypass {
		c.MaxBypass = pick(roll, model.Unbounded, 0, 1, 2, model.Unbounded, 5)
		if c.Gathering = k.Gathering && roll.oneIn(2); c.Gathering {
			c.MaxBypass = model.Unbounded
		}
	}
	if k.QueueCapacity && roll.oneIn(3) {
		c.QueueCapacity = pick(roll, 1, 0, 2, 3, 260)
	}
	if k.InitialTokens && roll.oneIn(4) {
		c.InitialTokens = pick(roll, 0, 1, capacity/2, capacity-1, max(capacity, 100))
	}
	if k.MaxWait && roll.oneIn(4) {
		c.MaxWait = time.Duration(roll.upTo(3)) * time.Millisecond
	}
	if k.MaxWeight && roll.oneIn(4) {
		c.MaxWeight = pick(roll, capacity, capacity+min(2, math.MaxInt64-capacity), max(1, capacity/2), math.MaxInt64)
	}
	c.Shedding = k.Shedding && roll.oneIn(3)
	c.RunsAlone = k.own && c.MaxWeight > 0 && roll.oneIn(2)
	if k.own && c.MaxWeight == 0 && roll.oneIn(6) {
		// As package backpressure has it.
		c.MaxBypass, c.Gathering, c.Shedding = 0, false, false
		c.Loan = model.Loan{
			Interval: time.Duration(roll.upTo(3)) * time.Millisecond,
			Amount:   pick(roll, 1, 2, capacity, math.MaxInt64),
			Most:     min(pick(roll, 2, 0, 1, capacity), math.MaxInt64-capacity),
		}
	}
	if c.Loan.Interval == 0 {
		c.Shedding = c.Shedding || k.aged && roll.oneIn(2)
		c.FairShare = k.keyed && roll.oneIn(2)
	}
	return c
}
