package ledger

import (
	"time"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/refusal"
)

// A Waiter is a call that a ledger decides on. It may be used again, also in
// another ledger, once it has been decided.
type Waiter[T any] struct {
	Call T // the actor's own

	Weight   int64
	Since    time.Duration // when it began to wait, on the actor's clock; only Oldest and Earliest read it
	Err      error         // the decision; nil is a grant
	Age      Age
	Priority int8

	joined stamp
	slot   int32
}

// A Ledger is one gate's books and queue. After each of its methods but Enqueue
// and TakeBack, no waiter could be granted. Make one with [New].
type Ledger[T any] struct {
	Books
	// Decided gains each call as it ends, in order. The actor empties it.
	Decided []*Waiter[T]

	order  order[T]
	drains Line[T]
	lender lender
	now    func() time.Duration // read only for a timed rule, so most gates never do
}

// New returns the ledger of a gate that nobody has used. The chooser may be nil.
func New[T any](r Rules, chooser Chooser[T], now func() time.Duration) Ledger[T] {
	b := Books{Limits: Limits{Capacity: r.Capacity, MaxWeight: r.MaxWeight}, Withheld: r.Withheld, QueueCapacity: r.QueueCapacity, RunsAlone: r.RunsAlone}
	return Ledger[T]{
		Books:  b,
		order:  order[T]{maxBypass: r.MaxBypass, gathers: r.Gathers, sheds: r.Shedding, chooser: chooser, holdable: b.holdable()},
		lender: lender{Loan: r.Loan},
		now:    now,
	}
}

// Load replaces the books of a ledger in which nobody waits, with those that callers
// have kept while no actor was needed.
func (l *Ledger[T]) Load(b Books) {
	l.Books, l.order.holdable, l.order.strict = b, b.holdable(), b.Strict
}

// Pending returns the number of waiters.
func (l *Ledger[T]) Pending() int { return l.order.len }

// Tally returns the state that a newcomer is judged by.
func (l *Ledger[T]) Tally() Tally {
	t := Tally{Books: l.Books, Pending: l.order.len}
	if o := &l.order; o.len > 0 {
		t.lowest = o.lines[len(o.lines)-1].priority
		if o.first != nil {
			t.blocked, t.highest = !o.mayPass(), o.first.Priority
		}
	}
	return t
}

// Acquire admits, refuses or queues a newcomer (rule 4).
func (l *Ledger[T]) Acquire(w *Waiter[T], mayWait bool) (queued bool) {
	t := l.Tally()
	admitted, err := t.Judge(w.Weight, w.Priority, mayWait)
	switch {
	case err != nil:
		l.Decide(w, err)
	case admitted:
		l.admit(w, false)
	default:
		queued = true
		l.Enqueue(w)
		if t.full() {
			l.dismiss(l.order.last(), refusal.ErrQueueFull)
		}
	}
	l.Serve()
	return queued
}

// Enqueue adds a waiter that is known to have a place, and serves nobody. It lets
// an actor line up several before it calls Serve.
func (l *Ledger[T]) Enqueue(w *Waiter[T]) { l.order.join(w, l.Available()) }

// Drain decides on w as soon as nothing is held and nobody waits (rule 13).
func (l *Ledger[T]) Drain(w *Waiter[T]) {
	l.drains.Push(w)
	l.Serve()
}

// Leave ends a wait or a drain with err (rule 7). It does nothing to a call that
// this ledger has decided on, or has never seen.
func (l *Ledger[T]) Leave(w *Waiter[T], err error) {
	switch {
	case l.order.contains(w):
		l.dismiss(w, err)
		l.Serve()
	case l.drains.contains(w):
		l.drains.Remove(w)
		l.Decide(w, err)
	}
}

// Oldest returns the waiter that has waited longest, or nil. Within a priority
// it goes by the order of joining. Of two equally old, it takes the higher.
func (l *Ledger[T]) Oldest() *Waiter[T] { return l.order.oldest() }

// Backlog returns the waiters' units, up to math.MaxInt64, and their greatest weight.
func (l *Ledger[T]) Backlog() (units, heaviest int64) {
	for _, q := range l.order.lines {
		units = saturatingAdd(units, q.weigh())
		heaviest = max(heaviest, q.most)
	}
	return units, heaviest
}

// Release returns up to that many held units, and reports how much Available
// grew (rules 8 and 9).
func (l *Ledger[T]) Release(units int64) (freed int64) { return l.free(units, 0) }

// ReleaseBare is like Release, and goes on to withheld units.
func (l *Ledger[T]) ReleaseBare(units int64) (freed int64) {
	return l.free(units, max(0, units-l.Held))
}

// Refill is like Release, for withheld units only.
func (l *Ledger[T]) Refill(units int64) (freed int64) { return l.free(0, units) }

// TakeBack is like Release, but serves nobody, so that an actor can line up waiters
// for the units first.
func (l *Ledger[T]) TakeBack(units int64) { l.Held -= units }

func (l *Ledger[T]) free(held, withheld int64) (freed int64) {
	before := l.Available()
	l.Held -= min(held, l.Held)
	l.Withheld -= min(withheld, l.Withheld)
	l.Serve()
	return max(0, l.Available()-before)
}

// Decide ends a call that is in no queue.
func (l *Ledger[T]) Decide(w *Waiter[T], err error) {
	w.Err = err
	l.Decided = append(l.Decided, w)
}

// Trim gives back the memory of waiters who have gone, and returns the number of
// slots in use or kept for them.
func (l *Ledger[T]) Trim() (slots int) {
	l.drains.Trim()
	for _, q := range l.order.lines {
		slots += q.Trim()
	}
	return slots
}

// Due returns when the ledger next needs [Ledger.Advance], or clock.Never.
func (l *Ledger[T]) Due() time.Duration { return min(l.order.gathering.next(), l.nextRefill()) }

// Advance applies the timed rules that have fallen due (rules 21 and 24). It reads the
// clock only if one is under way.
func (l *Ledger[T]) Advance() {
	if l.settleLoan(); l.Due() == clock.Never {
		return
	}
	now := l.now()
	l.order.gathering.advance(now, l.Held)
	if l.nextRefill() <= now {
		l.refill()
		l.lender.due = clock.After(now, l.lender.Interval)
	}
	l.Serve()
}

// Serve grants to the waiters, then ends the drains. An actor must call it after
// Enqueue and TakeBack.
func (l *Ledger[T]) Serve() {
	for w := l.order.next(l.Fits()); w != nil; w = l.order.next(l.Fits()) {
		l.admit(w, true)
	}
	l.order.discountLoner()
	l.settleLoan()
	for l.drains.len > 0 && l.Held == 0 && l.order.len == 0 {
		l.Leave(l.drains.oldest(), nil)
	}
}

func (l *Ledger[T]) admit(w *Waiter[T], waited bool) {
	l.Held += w.Weight
	l.Decide(w, nil)
	if !l.order.admit(w, waited, l.Capacity, l.now) {
		return
	}
	known := len(l.Decided)
	l.Decided = l.order.appendOverdue(l.Decided, l.Capacity)
	for _, overdue := range l.Decided[known:] {
		l.order.remove(overdue)
		overdue.Err = refusal.ErrShed
	}
}

func (l *Ledger[T]) dismiss(w *Waiter[T], err error) {
	l.order.remove(w)
	l.Decide(w, err)
}
