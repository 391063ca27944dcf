package proptest

import (
	"slices"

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
		{call.Limits, 1, w.setLimits},
		{call.Shrink, 2, w.shrink},
		{call.Sleep, 2, func() { w.do(call.Op{Verb: call.Sleep, N: w.roll.upTo(2)}) }},
		{call.Drain, 2, func() { w.ask(call.Drain, 0) }},
		{call.Reset, 1, func() { w.rarely(2, call.Op{Verb: call.Reset}) }},
		{call.ResetAvailable, 1, func() { w.do(call.Op{Verb: call.ResetAvailable, N: w.units(0)}) }},
		{call.ResizeQueue, 1, w.resizeQueue},
		{call.Backlog, 1, func() { w.do(call.Op{Verb: call.Backlog}) }},
		{call.Screen, 1, func() { w.do(call.Op{Verb: call.Screen, N: w.weight()}) }},
		{call.Close, 1, func() { w.rarely(6, call.Op{Verb: call.Close}) }},
	}, func(a action) bool { return !k.allows(w.script.config, a.needs) })
	if w.script.config.Gathering && w.Weights && k.has(call.Acquire) {
		actions = append(actions, action{call.Acquire, 8, w.starve})
	}
	if w.script.config.Loan.Interval > 0 {
		actions = append(actions, action{call.Sleep, 8, func() { w.do(call.Op{Verb: call.Sleep, N: w.roll.upTo(4)}) }})
	}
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
	// A gate with fair shares counts a key's waiter until its call returns.
	op.Hurry = w.hurry && !w.script.config.FairShare
	if op.Ranked() {
		op.Priority = pick(w.roll, w.priorities...)
	}
	if op.Verb == call.Acquire && w.aged {
		op.Age = pick[int64](w.roll, 0, 0, 1, 2, 500, 60_000, 70_000)
	}
	if op.Verb == call.Acquire && w.script.config.FairShare {
		op.Key = int64(w.roll(4))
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

func (w *writer) setLimits() {
	w.do(call.Op{Verb: call.Limits, N: w.units(0), MaxWeight: pick(w.roll, 0, w.units(1), w.capacity()), Refuse: w.roll.oneIn(4), Strict: w.roll.oneIn(2)})
	if w.roll.oneIn(2) {
		w.acquire()
		w.do(call.Op{Verb: call.Limits, N: w.capacity(), Strict: w.roll.oneIn(3)})
	}
}

func (w *writer) shrink() {
	if ids := slices.Concat(w.holders, w.spent[:min(1, len(w.spent))]); len(ids) > 0 {
		w.do(call.Op{Verb: call.Shrink, ID: pick(w.roll, ids...), N: w.units(0) - int64(w.roll(2))})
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
		if w.allows(w.script.config, call.Screen) {
			w.do(call.Op{Verb: call.Screen, N: w.weight()})
		}
		w.acquire()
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
