package proptest

import (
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
	return c
}

// config varies the options that the subject has.
func (k *kit) config(roll dice, capacity int64) call.Config {
	c := k.defaults(capacity)
	if k.MaxBypass {
		c.MaxBypass = pick(roll, model.Unbounded, 0, 1, 2, model.Unbounded, 5)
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
	return c
}
