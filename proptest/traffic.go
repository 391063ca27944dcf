package proptest

import (
	"slices"

	"github.com/permitgate/permitgate/proptest/internal/call"
)

// The writer's actions of many calls, which reach states that single calls seldom do.

// overload keeps a queue standing for some rounds: about as many as bring on the
// switch to newest first, or the shedding of those that came before it.
func (w *writer) overload() {
	s := w.gate.Snapshot()
	if s.Capacity < 1 || s.Closed {
		return
	}
	weight := int64(1)
	if w.Weights {
		weight = min(w.heaviest(), max(1, s.Capacity/w.roll.upTo(3)))
	}
	turns := pick[int64](w.roll, 2, 4, 9, 11, 11, 66) * min(8, s.Capacity/weight)
	if w.has(call.Churn) && len(w.waiters) > 0 && s.Available > 0 && w.roll.oneIn(2) {
		w.do(call.Op{Verb: call.Churn, N: turns})
		return
	}
	if w.Weights && w.roll.oneIn(2) {
		defer w.outrank() // so that the first waiter of a shedding gate is passed
	}
	// With many in the queue and none joining, releases follow the engine's plan.
	batch := pick[int64](w.roll, 1, 1, 3, 14)
	for ; turns > 0; turns -= batch {
		for i := int64(0); i < batch || len(w.waiters) < 2 && i < 10; i++ {
			w.do(call.Op{Verb: call.Acquire, ID: w.nextID(), N: weight})
		}
		for i := int64(0); i < batch && len(w.holders) > 0; i++ {
			w.do(call.Op{Verb: call.Release, ID: w.holders[0]})
		}
	}
}

// starve has light callers pass a heavy waiter, with pauses of about the lengths of the
// rests and the windows in which units gather for it. They are newcomers that fit, or
// else waiters of a crowded gate.
func (w *writer) starve() {
	capacity := w.gate.Snapshot().Capacity
	if capacity < 2 {
		return
	}
	all := w.priorities
	defer func() { w.priorities = all }()
	w.priorities = []int8{pick(w.roll, all...)}
	acquire := func(weight int64) { w.do(call.Op{Verb: call.Acquire, ID: w.nextID(), N: weight}) }
	crowded, light := w.roll.oneIn(2), max(1, capacity/pick[int64](w.roll, 8, 2, 4))
	turn := func() {
		for range 9 {
			if acquire(light); !crowded || w.gate.Snapshot().Available < light && len(w.waiters) > 3 {
				break
			}
		}
		if len(w.holders) > 1 {
			w.do(call.Op{Verb: call.Release, ID: w.holders[pick(w.roll, 0, 0, 1)]})
		}
	}
	turn()
	for range w.roll.upTo(3) {
		acquire(min(w.heaviest(), pick(w.roll, capacity, capacity/2+1)))
	}
	for range pick(w.roll, 18, 15, 3) {
		turn()
	}
	for range w.roll(6) {
		w.do(call.Op{Verb: call.Sleep, N: pick[int64](w.roll, 15, 1, 14, 30, 2, 60)})
		for range w.roll.upTo(min(capacity, 6)) {
			turn()
		}
	}
}

// jam queues a caller that just fails to fit, and sends a light one after it.
func (w *writer) jam() {
	if s := w.gate.Snapshot(); w.Weights && 0 < s.Available && s.Available < w.heaviest() {
		w.ask(call.Acquire, s.Available+1)
		w.ask(call.Acquire, 1)
	}
}

// outrank uses up the passes of a caller that just fails to fit, and then sends
// heavy and light ones of its priority and a higher one.
func (w *writer) outrank() {
	for _, id := range slices.Clone(w.holders[:min(len(w.holders), 8)]) {
		w.do(call.Op{Verb: call.Release, ID: id})
	}
	heavy := min(w.heaviest(), w.gate.Snapshot().Capacity)
	if heavy < 2 {
		return
	}
	all := w.priorities
	defer func() { w.priorities = all }()
	acquire := func(weight int64, priorities ...int8) {
		w.priorities = priorities
		w.do(call.Op{Verb: call.Acquire, ID: w.nextID(), N: weight})
	}
	low, high := slices.Min(all), pick(w.roll, all...)
	acquire(1, low)
	acquire(heavy, low)
	for range 2 + w.roll(4) {
		acquire(pick(w.roll, 1, 1, heavy), low, high)
	}
}

// crowd fills the gate, and queues many callers of up to three weights.
func (w *writer) crowd() {
	if available := w.gate.Snapshot().Available; w.Weights && available > 0 {
		w.do(call.Op{Verb: call.Acquire, ID: w.nextID(), N: min(available, w.heaviest())})
	}
	weights := []int64{w.weight(), w.weight(), w.weight()}[:w.roll.upTo(3)]
	for i := range w.many() {
		if len(w.waiters) < 600 {
			w.do(call.Op{Verb: call.Acquire, ID: w.nextID(), N: weights[i%len(weights)]})
		}
	}
}

// exodus cancels a run of waiters, or every second or third one in it.
func (w *writer) exodus() {
	ids := w.cancellable()
	stride := int(w.roll.upTo(3))
	for i, left := pick(w.roll, 0, 1, len(ids)/2), w.many(); i < len(ids) && left > 0; i, left = i+stride, left-1 {
		w.do(call.Op{Verb: call.Cancel, ID: ids[i]})
	}
}

// rush passes the gate from holder to waiter many times in a row.
func (w *writer) rush() {
	for left := w.many(); left > 0 && len(w.holders) > 0; left-- {
		w.do(call.Op{Verb: call.Release, ID: w.holders[0]})
	}
}
