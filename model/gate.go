package model

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// Unbounded lifts the limit of Config.QueueCapacity or Config.MaxBypass.
const Unbounded = math.MaxInt

// A Config holds a gate's options. Start from [Defaults], since 0 means
// something in most fields. More may be added.
type Config struct {
	Capacity      int64
	InitialTokens int64
	QueueCapacity int
	MaxBypass     int
	MaxWait       time.Duration // 0 is none
	MaxWeight     int64         // 0 is none
	Shedding      bool
	Gathering     bool // rule 21; it counts only if MaxBypass is Unbounded
	RunsAlone     bool // rule 23
	Loan          Loan // rule 24
	FairShare     bool // rule 26
}

// Defaults returns the configuration of a gate that was given no option.
func Defaults(capacity int64) Config {
	return Config{Capacity: capacity, InitialTokens: capacity, QueueCapacity: Unbounded, MaxBypass: Unbounded, Gathering: true}
}

// A Gate is the state of a gate. Make one with [New]. Copies share their
// slices, so no method writes to an element.
type Gate struct {
	state
	waiters []claim  // in arrival order
	permits []permit // not yet released, by ID
	drains  []ID     // by ID

	// These are empty while nobody waits, and without fair shares.
	turns       []turn // the one that has had its tag longest comes first
	servedTurns []turn
}

// A state is the part of a gate that == can compare.
type state struct {
	capacity          int64
	queueCapacity     int
	maxBypass         int
	maxWait           time.Duration
	maxWeight         int64
	greatestMaxWeight int64 // the configured one, if any
	shedding          bool
	gathers           bool
	runsAlone         bool
	loan              Loan
	fairShare         bool

	held     int64 // units that callers have
	withheld int64 // units that the gate keeps back
	refusing bool
	strict   bool
	closed   bool
	now      time.Duration
	waited   time.Duration // since the last refill, while anybody did

	// These are zero while nobody waits.
	first     claim // the waiter that is offered units before any other, if there is one
	passed    int   // admissions that have passed it
	rounds    int64 // that have ended
	served    int64 // units admitted in this round
	lent      int64 // units beyond the capacity
	gathering gathering
}

// A claim is an acquire or a try.
type claim struct {
	id       ID
	weight   int64
	priority int8
	since    time.Duration // the gate's clock when it came
	round    int64         // and the gate's rounds
	key      string
	cost     float64
	age      time.Duration // of its request, when it came
}

type permit struct {
	id     ID
	weight int64
}

// New returns a gate, or InvalidConfig (rules 2 and 3).
func New(c Config) (Gate, Result) {
	if c.Capacity < 1 || c.InitialTokens < 0 || c.QueueCapacity < 0 || c.MaxBypass < 0 || c.MaxWait < 0 || c.MaxWeight < 0 {
		return Gate{}, InvalidConfig
	}
	return Gate{state: state{
		capacity:          c.Capacity,
		queueCapacity:     c.QueueCapacity,
		maxBypass:         c.MaxBypass,
		maxWait:           c.MaxWait,
		maxWeight:         c.MaxWeight,
		greatestMaxWeight: cmp.Or(c.MaxWeight, math.MaxInt64),
		shedding:          c.Shedding,
		gathers:           c.Gathering && c.MaxBypass == Unbounded,
		runsAlone:         c.RunsAlone,
		loan:              c.Loan,
		fairShare:         c.FairShare,
		withheld:          c.Capacity - min(c.InitialTokens, c.Capacity),
	}}, OK
}

// Snapshot returns what the gate shows (rules 1 and 2).
func (g Gate) Snapshot() Snapshot {
	return Snapshot{
		Capacity:      g.capacity + g.lent,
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

// Backlog returns the sum of the waiters' weights, up to [math.MaxInt64], and
// the largest of them.
func (g Gate) Backlog() (units, heaviest int64) {
	for _, w := range g.waiters {
		units += min(w.weight, math.MaxInt64-units)
		heaviest = max(heaviest, w.weight)
	}
	return units, heaviest
}

// Equal reports whether two gates are in the same state, hidden parts included.
func (g Gate) Equal(h Gate) bool {
	return g.state == h.state && slices.Equal(g.waiters, h.waiters) && slices.Equal(g.permits, h.permits) && slices.Equal(g.drains, h.drains) &&
		slices.Equal(g.turns, h.turns) && slices.Equal(g.servedTurns, h.servedTurns)
}

// AcquireAt admits, refuses or queues a caller of that priority (rules 4 and 17).
// contextDone says whether its context has already ended. Its coming can end
// the waits of others, and even its own: a Waiting call may be among the woken.
//
// A waiter whose context has ended by the time it wakes returns the context's
// error, whatever woke it (rule 7). If that was a grant, follow it with
// [Gate.ReleasePermit].
func (g Gate) AcquireAt(priority int8, id ID, weight int64, contextDone bool) (Gate, Outcome) {
	return g.Enter(id, Request{Weight: weight, Priority: priority}, contextDone)
}

// A Request is all that a caller can bring. Fields may be added, so name those that you set.
type Request struct {
	Weight   int64 // 0 is invalid here
	Priority int8  // its own, or else that of the user's request
	Key      string
	Share    int64         // of that key; below 1 is 1
	Age      time.Duration // of the user's request
}

// Enter is [Gate.AcquireAt] for a caller that has a key or an age too (rules 26 and 27).
func (g Gate) Enter(id ID, r Request, contextDone bool) (Gate, Outcome) {
	weight, priority := r.Weight, r.Priority
	c := claim{
		id: id, weight: weight, priority: priority, since: g.now, round: g.rounds,
		key: r.Key, cost: float64(weight) / float64(max(1, r.Share)), age: min(max(0, r.Age), time.Minute).Truncate(time.Millisecond),
	}
	switch {
	case weight < 1:
		return g, Outcome{Result: InvalidWeight}
	case contextDone:
		return g, Outcome{Result: ContextDone}
	case g.closed:
		return g, Outcome{Result: Closed}
	case g.maxWeight > 0 && weight > g.maxWeight:
		return g, Outcome{Result: TooHeavy}
	case g.refusing && weight > g.capacity:
		return g, Outcome{Result: Refused}
	case g.maxWeight == 0 && g.capacity == 0:
		return g, Outcome{Result: Unavailable}
	case g.maxWeight == 0 && weight > g.capacity:
		return g, Outcome{Result: TooHeavy}
	case g.fits(c) && (g.outranksFirst(c) || g.mayPass()):
		g, woken := g.admit(c, nil)
		return g.serve(woken)
	case g.crowdsOthersOut(c):
		return g, Outcome{Result: QueueFull}
	}

	var out Outcome
	if !g.IsFull() {
		g, out = g.enqueue(c).serve(nil)
	} else if last, found := g.hindmost(); found && last.priority < priority {
		g, out = g.enqueue(c).dismiss(QueueFull, only(last.id))
	} else {
		return g, Outcome{Result: QueueFull}
	}
	out.Result = Waiting
	return g, out
}

// TryAcquire is an acquire that has no context and does not queue, so it puts
// nobody out (rule 4).
func (g Gate) TryAcquire(id ID, weight int64) (Gate, Outcome) {
	next, out := g.AcquireAt(0, id, weight, false)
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
	return g.dismiss(ContextDone, only(id))
}

// ReleasePermit returns the units of the permit that call id got, once (rule 8).
func (g Gate) ReleasePermit(id ID) (Gate, Outcome) {
	i := slices.IndexFunc(g.permits, func(p permit) bool { return p.id == id })
	if i < 0 {
		return g, Outcome{}
	}
	g.held = max(0, g.held-g.permits[i].weight)
	g.permits = without(g.permits, i)
	return g.serve(nil)
}

// ShrinkPermit returns all but that many units of the permit that call id got (rule 25).
func (g Gate) ShrinkPermit(id ID, weight int64) (Gate, Outcome) {
	i := slices.IndexFunc(g.permits, func(p permit) bool { return p.id == id })
	if i < 0 || weight < 0 || weight >= g.permits[i].weight {
		return g, Outcome{}
	}
	g.held = max(0, g.held-(g.permits[i].weight-weight))
	g.permits = slices.Clone(g.permits)
	g.permits[i].weight = weight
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
