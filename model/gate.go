package model

import (
	"math"
	"slices"
)

// Unbounded lifts the limit of Config.QueueCapacity or Config.MaxBypass.
const Unbounded = math.MaxInt

// A Config holds a gate's options. Start from [Defaults], since 0 means
// something in every field.
type Config struct {
	Capacity      int64
	InitialTokens int64
	QueueCapacity int
	MaxBypass     int
}

// Defaults returns the configuration of a gate that was given no option.
func Defaults(capacity int64) Config {
	return Config{Capacity: capacity, InitialTokens: capacity, QueueCapacity: Unbounded, MaxBypass: Unbounded}
}

// A Gate is the state of a gate. Make one with [New]. Copies share their
// slices, so no method writes to an element.
type Gate struct {
	capacity      int64
	queueCapacity int
	maxBypass     int

	held     int64 // units that callers have
	withheld int64 // units that the gate keeps back
	passed   int   // admissions that have passed the oldest waiter
	closed   bool

	waiters []claim // in arrival order
	permits []claim // not yet released, by ID
	drains  []ID    // by ID
}

type claim struct {
	id     ID
	weight int64
}

// New returns a gate, or InvalidConfig (rules 2 and 3).
func New(c Config) (Gate, Result) {
	if c.Capacity < 1 || c.InitialTokens < 0 || c.QueueCapacity < 0 || c.MaxBypass < 0 {
		return Gate{}, InvalidConfig
	}
	return Gate{
		capacity:      c.Capacity,
		queueCapacity: c.QueueCapacity,
		maxBypass:     c.MaxBypass,
		withheld:      c.Capacity - min(c.InitialTokens, c.Capacity),
	}, OK
}

// Snapshot returns what the gate shows (rules 1 and 2).
func (g Gate) Snapshot() Snapshot {
	return Snapshot{
		Capacity:      g.capacity,
		Available:     g.available(),
		Active:        g.held + g.withheld,
		Withheld:      g.withheld,
		Pending:       len(g.waiters),
		QueueCapacity: g.queueCapacity,
		Closed:        g.closed,
	}
}

// IsFull reports whether the queue has no place for another waiter (rule 14).
func (g Gate) IsFull() bool { return len(g.waiters) >= g.queueCapacity }

// Equal reports whether two gates are in the same state, hidden parts included.
func (g Gate) Equal(h Gate) bool {
	return g.Snapshot() == h.Snapshot() && g.maxBypass == h.maxBypass && g.passed == h.passed &&
		slices.Equal(g.waiters, h.waiters) && slices.Equal(g.permits, h.permits) && slices.Equal(g.drains, h.drains)
}

// Acquire admits, refuses or queues a caller (rule 4). contextDone says whether
// its context has already ended.
//
// A waiter whose context has ended by the time it wakes returns the context's
// error, whatever woke it (rule 7). If that was a grant, follow it with
// [Gate.ReleasePermit].
func (g Gate) Acquire(id ID, weight int64, contextDone bool) (Gate, Outcome) {
	switch {
	case weight < 1:
		return g, Outcome{Result: InvalidWeight}
	case contextDone:
		return g, Outcome{Result: ContextDone}
	case g.closed:
		return g, Outcome{Result: Closed}
	case g.capacity == 0:
		return g, Outcome{Result: Unavailable}
	case weight > g.capacity:
		return g, Outcome{Result: TooHeavy}
	case weight <= g.available() && g.mayPass():
		return g.admit(claim{id, weight}), Outcome{Result: OK}
	case g.IsFull():
		return g, Outcome{Result: QueueFull}
	}
	g.waiters = append(slices.Clip(g.waiters), claim{id, weight})
	return g, Outcome{Result: Waiting}
}

// TryAcquire is an acquire that has no context and does not queue (rule 4).
func (g Gate) TryAcquire(id ID, weight int64) (Gate, Outcome) {
	next, out := g.Acquire(id, weight, false)
	if out.Result == Waiting || out.Result == QueueFull {
		return g, Outcome{Result: Unavailable}
	}
	return next, out
}

// Cancel ends the context of a waiting acquire or drain (rules 7 and 13). It
// does nothing to a call that is not waiting.
func (g Gate) Cancel(id ID) (Gate, Outcome) {
	if i := slices.Index(g.drains, id); i >= 0 {
		g.drains = without(g.drains, i)
		return g, Outcome{Woken: []Wake{{id, ContextDone}}}
	}
	return g.dismiss(ContextDone, func(w claim) bool { return w.id == id })
}

// Expire runs out a waiter's maximum wait (rule 7). It does nothing to a call
// that is not in the queue, so a grant beats it and a drain ignores it.
func (g Gate) Expire(id ID) (Gate, Outcome) {
	return g.dismiss(WaitTimeout, func(w claim) bool { return w.id == id })
}

// ReleasePermit returns the units of the permit that call id got, once (rule 8).
func (g Gate) ReleasePermit(id ID) (Gate, Outcome) {
	i := slices.IndexFunc(g.permits, func(p claim) bool { return p.id == id })
	if i < 0 {
		return g, Outcome{}
	}
	g.held = max(0, g.held-g.permits[i].weight)
	g.permits = without(g.permits, i)
	return g.serve(nil)
}

// Release returns up to that many active units, held ones first (rule 9).
func (g Gate) Release(units int64) (Gate, Outcome) {
	units = max(0, units)
	held := min(units, g.held)
	return g.free(held, min(units-held, g.withheld))
}

// Refill returns up to that many withheld units (rule 9).
func (g Gate) Refill(units int64) (Gate, Outcome) {
	return g.free(0, min(max(0, units), g.withheld))
}

// Reset fails every waiter (rule 10).
func (g Gate) Reset() (Gate, Outcome) {
	if g.closed {
		return g, Outcome{Result: Closed}
	}
	return g.dismiss(Reset, everyone)
}

// ResetAvailable is a reset that leaves up to that many units available, and
// withholds the rest (rule 10).
func (g Gate) ResetAvailable(units int64) (Gate, Outcome) {
	switch {
	case units < 0:
		return g, Outcome{Result: InvalidConfig}
	case g.closed:
		return g, Outcome{Result: Closed}
	}
	g.withheld = g.room() - min(units, g.room())
	return g.Reset()
}

// Resize changes the capacity, and revokes nothing (rule 11).
func (g Gate) Resize(capacity int64) (Gate, Outcome) {
	switch {
	case capacity < 0:
		return g, Outcome{Result: InvalidConfig}
	case g.closed:
		return g, Outcome{Result: Closed}
	}
	g.capacity = capacity
	g.withheld = min(g.withheld, g.room())
	if capacity == 0 {
		return g.dismiss(Unavailable, everyone)
	}
	return g.dismiss(TooHeavy, func(w claim) bool { return w.weight > capacity })
}

// Close fails the waiters, and every later acquire (rule 12).
func (g Gate) Close() (Gate, Outcome) {
	g.closed = true
	return g.dismiss(Closed, everyone)
}

// Drain waits until nothing is held and nobody waits (rule 13).
func (g Gate) Drain(id ID, contextDone bool) (Gate, Outcome) {
	switch {
	case g.idle():
		return g, Outcome{Result: OK}
	case contextDone:
		return g, Outcome{Result: ContextDone}
	}
	g.drains = append(slices.Clip(g.drains), id)
	slices.Sort(g.drains)
	return g, Outcome{Result: Waiting}
}
