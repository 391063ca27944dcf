package ledger

import (
	"time"

	"github.com/permitgate/permitgate/internal/engine"
	"github.com/permitgate/permitgate/internal/refusal"
)

// A Waiter is a call that a ledger decides on. It may be used again, also in
// another ledger, once it has been decided.
type Waiter[T any] struct {
	Call T // the actor's own

	Weight   int64
	Since    time.Duration // when it began to wait, on the actor's clock; only Oldest reads it
	Err      error         // the decision; nil is a grant
	Priority int8

	joined stamp
	slot   int32
}

// A Ledger is one gate's books and queue. After each of its methods but Enqueue,
// no waiter could be granted. Make one with [New].
type Ledger[T any] struct {
	Books
	// Decided gains each call as it ends, in order. The actor empties it.
	Decided []*Waiter[T]

	order  order[T]
	drains line[T]
}

// New returns the ledger of a gate that nobody has used. The chooser may be nil.
func New[T any](c engine.Config, chooser Chooser[T]) Ledger[T] {
	return Ledger[T]{
		Books: Books{Capacity: c.Capacity, Withheld: c.Withheld, MaxWeight: c.MaxWeight, QueueCapacity: c.QueueCapacity},
		order: order[T]{maxBypass: c.MaxBypass, sheds: c.Shedding, chooser: chooser},
	}
}

// Pending returns the number of waiters.
func (l *Ledger[T]) Pending() int { return l.order.len }

// Tally returns the state that a newcomer is judged by.
func (l *Ledger[T]) Tally() Tally {
	t := Tally{Books: l.Books, Pending: l.order.len, passesLeft: l.order.passesLeft}
	if lines := l.order.lines; len(lines) > 0 {
		t.highest, t.lowest = lines[0].priority, lines[len(lines)-1].priority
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
	l.drains.push(w)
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
		l.drains.remove(w)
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

func (l *Ledger[T]) free(held, withheld int64) (freed int64) {
	before := l.Available()
	l.Held -= min(held, l.Held)
	l.Withheld -= min(withheld, l.Withheld)
	l.Serve()
	return max(0, l.Available()-before)
}

// Reset fails the waiters with the reason. Unless available is negative, it also
// withholds all but that many free units (rule 10).
func (l *Ledger[T]) Reset(reason error, available int64) error {
	if l.Closed {
		return refusal.ErrClosed
	}
	if available >= 0 {
		l.Withheld = l.room() - min(available, l.room())
	}
	for l.order.len > 0 {
		l.dismiss(l.order.lines[0].oldest(), reason)
	}
	l.Serve()
	return nil
}

// Resize changes the capacity (rule 11).
func (l *Ledger[T]) Resize(capacity int64) error {
	if l.Closed {
		return refusal.ErrClosed
	}
	l.Capacity = capacity
	l.Withheld = min(l.Withheld, l.room())
	known := len(l.Decided)
	l.Decided = l.order.appendHeavier(l.Decided, l.Heaviest())
	for _, w := range l.Decided[known:] {
		l.order.remove(w, false)
		w.Err = l.outweighs(w.Weight, refusal.Shrunk)
	}
	l.Serve()
	return nil
}

// ResizeQueue changes the bound on waiters, and puts nobody out.
func (l *Ledger[T]) ResizeQueue(waiters int) error {
	if l.Closed {
		return refusal.ErrClosed
	}
	l.QueueCapacity = waiters
	return nil
}

// Close fails the waiters and all later acquires (rule 12).
func (l *Ledger[T]) Close() {
	_ = l.Reset(refusal.ErrClosed, -1) // fails only if there is nothing left to do
	l.Closed = true
}

// Decide ends a call that is in no queue.
func (l *Ledger[T]) Decide(w *Waiter[T], err error) {
	w.Err = err
	l.Decided = append(l.Decided, w)
}

// Trim gives back the memory of waiters who have gone, and returns the number of
// slots in use or kept for them.
func (l *Ledger[T]) Trim() (slots int) {
	l.drains.trim()
	for _, q := range l.order.lines {
		slots += q.trim()
	}
	return slots
}

// Serve grants to the waiters, then ends the drains. An actor must call it after
// Enqueue, or after it has written the Books.
func (l *Ledger[T]) Serve() {
	for w := l.order.next(l.Available()); w != nil; w = l.order.next(l.Available()) {
		l.admit(w, true)
	}
	for l.drains.len > 0 && l.Held == 0 && l.order.len == 0 {
		l.Leave(l.drains.oldest(), nil)
	}
}

func (l *Ledger[T]) admit(w *Waiter[T], waited bool) {
	l.Held += w.Weight
	l.Decide(w, nil)
	if !l.order.admit(w, waited, l.Capacity) {
		return
	}
	known := len(l.Decided)
	l.Decided = l.order.appendOverdue(l.Decided, l.Capacity)
	for _, overdue := range l.Decided[known:] {
		l.order.remove(overdue, false)
		overdue.Err = refusal.ErrShed
	}
}

func (l *Ledger[T]) dismiss(w *Waiter[T], err error) {
	l.order.remove(w, false)
	l.Decide(w, err)
}
