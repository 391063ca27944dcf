package proptest

import (
	"math"
	"time"

	"github.com/permitgate/permitgate/proptest/internal/call"
)

// The numbers that the writer puts in its calls.

// hugeNumbers lie at the ends of int64, and of the 45 bits in which the engine
// counts units while callers wait.
var hugeNumbers = []int64{math.MaxInt64, math.MaxInt64 - 1, 1 << 62, 1 << 45, 1<<44 + 1, 1 << 44, 1<<44 - 1, 1 << 32}

// many passes, in a script with crowds, the sizes at which the engine's queue
// moves (64) and its plan and its count of joins end (256).
func (w *writer) many() int {
	if w.crowds {
		return pick(w.roll, 3, 30, 70, 130, 270, 530)
	}
	return 2 + w.roll(5)
}

func (w *writer) capacity() int64 {
	switch {
	case w.Weights && w.roll.oneIn(4):
		return pick(w.roll, hugeNumbers...)
	case w.crowds && w.roll.oneIn(2):
		return pick[int64](w.roll, 50, 300, 1000)
	}
	return w.roll.upTo(8)
}

// units returns a number that is small, near an edge of the gate's state, or
// huge. It is below least only for a subject that validates.
func (w *writer) units(least int64) int64 {
	s := w.gate.Snapshot()
	n := w.roll.upTo(3)
	switch w.roll(8) {
	case 4, 5:
		n = pick(w.roll, s.Available, s.Capacity, s.Capacity/2, s.Active-s.Withheld, s.Withheld, s.Capacity/3)
	case 6:
		n = pick(w.roll, s.Available, s.Capacity, s.Active) + pick[int64](w.roll, 1, -1) // may wrap
	case 7:
		if w.roll.oneIn(4) {
			n = pick[int64](w.roll, 0, -1, math.MinInt64)
		} else if w.Weights {
			n = pick(w.roll, hugeNumbers...)
		}
	}
	if w.Validation && w.roll.oneIn(2) {
		return n
	}
	return max(least, n)
}

func (w *writer) weight() int64 {
	if !w.Weights {
		return 1
	}
	weight := w.units(1)
	if w.Validation && w.roll.oneIn(4) {
		return weight
	}
	return max(1, min(weight, w.heaviest()))
}

// spoil now and then puts one option out of range.
func (w *writer) spoil(c call.Config) call.Config {
	if !w.Validation || !w.roll.oneIn(16) {
		return c
	}
	switch option := w.roll(6); {
	case option == 1 && w.InitialTokens:
		c.InitialTokens = -1
	case option == 2 && w.QueueCapacity:
		c.QueueCapacity = -1
	case option == 3 && w.MaxBypass:
		c.MaxBypass = -1
	case option == 4 && w.MaxWait:
		c.MaxWait = -time.Millisecond
	case option == 5 && w.MaxWeight:
		c.MaxWeight = -1
	default:
		c.Capacity = pick[int64](w.roll, 0, -1, math.MinInt64)
	}
	return c
}
