package proptest

import (
	"math"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A writer is the state machine that rapid drives. It looks at the model to
// choose calls that land on an edge.
type writer struct {
	*kit
	*script
	roll       dice
	lastID     model.ID
	spent      []model.ID // permits that have been released
	hurry      bool       // for the calls of the current action
	crowds     bool       // hundreds may wait, which makes a script slow
	priorities []int8
}

// hugeNumbers lie at the ends of int64, and of the 45 bits in which the engine
// counts units while callers wait.
var hugeNumbers = []int64{math.MaxInt64, math.MaxInt64 - 1, 1 << 62, 1 << 45, 1<<44 + 1, 1 << 44, 1<<44 - 1, 1 << 32}

func (k *kit) write(t *rapid.T) *script {
	w := &writer{kit: k, roll: func(n int) int { return evenly(t, n) }}
	w.crowds = w.roll.oneIn(8)
	w.priorities = k.priorities(w.roll)
	w.script = k.newScript(w.spoil(k.config(w.roll, w.capacity())))
	if w.made != model.OK {
		return w.script
	}

	actions := slices.DeleteFunc([]action{
		{call.Acquire, 12, w.acquire},
		{call.Release, 9, w.release},
		{call.Try, 4, func() { w.ask(call.Try, w.weight()) }},
		{call.Cancel, 4, w.cancel},
		{call.Acquire, 2, w.jam},
		{call.Acquire, 2, w.crowd},
		{call.Cancel, 1, w.exodus},
		{call.Release, 1, w.rush},
		{call.ReleaseUnits, 2, func() { w.do(call.Op{Verb: call.ReleaseUnits, N: w.units(1)}) }},
		{call.Refill, 2, func() { w.do(call.Op{Verb: call.Refill, N: w.units(1)}) }},
		{call.Resize, 2, w.resize},
		{call.Sleep, 2, func() { w.do(call.Op{Verb: call.Sleep, N: w.roll.upTo(2)}) }},
		{call.Drain, 2, func() { w.ask(call.Drain, 0) }},
		{call.Reset, 1, func() { w.rarely(2, call.Op{Verb: call.Reset}) }},
		{call.ResetAvailable, 1, func() { w.do(call.Op{Verb: call.ResetAvailable, N: w.units(0)}) }},
		{call.ResizeQueue, 1, w.resizeQueue},
		{call.Backlog, 1, func() { w.do(call.Op{Verb: call.Backlog}) }},
		{call.Screen, 1, func() { w.do(call.Op{Verb: call.Screen, N: w.weight()}) }},
		{call.Close, 1, func() { w.rarely(6, call.Op{Verb: call.Close}) }},
	}, func(a action) bool { return !k.has(a.needs) })
	if w.script.config.Shedding && k.has(call.Acquire) {
		actions = append(actions, action{call.Acquire, 6, w.overload})
	}
	if w.Weights && k.has(call.Acquire) && len(w.priorities) > 1 {
		actions = append(actions, action{call.Acquire, 3, w.outrank})
	}
	var urn []action
	for _, a := range actions {
		urn = append(urn, slices.Repeat([]action{a}, a.odds)...)
	}
	t.Repeat(map[string]func(*rapid.T){"call": func(*rapid.T) {
		w.hurry = w.roll.oneIn(2)
		pick(w.roll, urn...).write()
	}})

	w.finish()
	w.probe()
	return w.script
}

type action struct {
	needs call.Verb
	odds  int
	write func()
}

// evenly draws a number below n. Rapid's own integers favour the small ones.
func evenly(t *rapid.T, n int) (drawn int) {
	for span := 1; span < n || span < 2*n && n&(n-1) != 0; span *= 2 {
		if coin.Draw(t, "bit") {
			drawn += span
		}
	}
	return drawn % n
}

var coin = rapid.Bool()

func (w *writer) do(op call.Op) {
	op.Hurry = w.hurry
	if op.Ranked() {
		op.Priority = pick(w.roll, w.priorities...)
	}
	w.add(op)
}

func (w *writer) rarely(n int, op call.Op) {
	if w.roll.oneIn(n) {
		w.do(op)
	}
}

func (w *writer) nextID() model.ID {
	w.lastID++
	return w.lastID
}

// ask writes an acquire, a try or a drain, with any kind of context.
func (w *writer) ask(verb call.Verb, weight int64) {
	op := call.Op{Verb: verb, ID: w.nextID(), N: weight}
	op.Dead = op.MayWait() && w.roll.oneIn(12)
	op.Endless = verb == call.Acquire && !op.Dead && w.has(call.Close) && w.roll.oneIn(6)
	w.do(op)
}

func (w *writer) acquire() { w.ask(call.Acquire, w.weight()) }

func (w *writer) release() {
	switch {
	case w.DoubleRelease && len(w.spent) > 0 && w.roll.oneIn(6):
		w.do(call.Op{Verb: call.Release, ID: pick(w.roll, w.spent...)})
	case len(w.holders) > 0:
		id := pick(w.roll, w.holders...)
		w.spent = append(w.spent, id)
		w.do(call.Op{Verb: call.Release, ID: id})
	}
}

func (w *writer) cancel() {
	if ids := append(w.cancellable(), w.drains...); len(ids) > 0 {
		w.do(call.Op{Verb: call.Cancel, ID: pick(w.roll, ids[0], pick(w.roll, ids...))}) // the oldest may block others
	}
}

func (w *writer) cancellable() (ids []model.ID) {
	for _, waiter := range w.waiters {
		if !waiter.Endless {
			ids = append(ids, waiter.ID)
		}
	}
	return ids
}

func (w *writer) resize() {
	capacity := w.capacity()
	if w.roll.oneIn(2) {
		capacity = w.units(0)
	}
	if capacity > 0 || w.Validation || capacity == 0 && w.script.config.MaxWeight > 0 {
		w.do(call.Op{Verb: call.Resize, N: capacity})
	}
}

// resizeQueue also knocks at a queue that it leaves full.
func (w *writer) resizeQueue() {
	pending := len(w.waiters)
	waiters := pick(w.roll, pending, pending+1, pending/2, pending+3, 0, model.Unbounded, -1)
	if w.Validation || waiters >= 0 {
		w.do(call.Op{Verb: call.ResizeQueue, N: int64(waiters)})
	}
	if w.gate.IsFull() && w.has(call.Acquire) {
		if w.has(call.Screen) {
			w.do(call.Op{Verb: call.Screen, N: w.weight()})
		}
		w.acquire()
	}
}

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

// probe shows, even without snapshots, that no unit was lost or made up.
func (w *writer) probe() {
	w.hurry = false
	for tries := 0; w.has(call.Try) && tries < 10; tries++ {
		available, weight := w.gate.Snapshot().Available, int64(1)
		if w.Weights {
			weight = max(1, min(available, w.heaviest()))
		}
		w.do(call.Op{Verb: call.Try, ID: w.nextID(), N: weight})
		if w.steps[len(w.steps)-1].want.Result != model.OK {
			break
		}
	}
	w.finish()
}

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
