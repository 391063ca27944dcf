// Package fastpath is the atomic word that admits callers without a lock, a
// channel or a goroutine. It is a building block: programs use the gate and
// the cap in package permitgate.
package fastpath

import (
	"math"
	stdatomic "sync/atomic"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate/internal/sched"
)

// A Word is a non-negative value that callers change by compare-and-swap until
// its owner seals it. The zero Word holds 0 and is open.
type Word struct {
	_ [0]stdatomic.Int64 // aligns bits to 8 bytes on 32-bit platforms too

	//  63       62                  0
	// +--------+---------------------+
	// | sealed |        value        |
	// +--------+---------------------+
	bits atomic.Int64
}

// Load returns the value of an open word. A sealed word gives a negative
// number, whose low 63 bits are the final value.
func (w *Word) Load() int64 {
	sched.Step("load word")
	return w.bits.Load()
}

// CompareAndSwap replaces one non-negative value with another. It fails if the
// word holds something else or is sealed.
func (w *Word) CompareAndSwap(from, to int64) bool {
	sched.Step("swap word")
	return w.bits.CompareAndSwap(from, to)
}

// Seal makes the value final and returns it. Only the owner calls it, once.
func (w *Word) Seal() int64 {
	sched.Step("seal word")
	// An addition cannot lose a race, so busy callers cannot hold the owner off.
	return w.bits.Add(math.MinInt64) & math.MaxInt64
}
