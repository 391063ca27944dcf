package actor

import (
	"errors"

	"github.com/permitgate/permitgate/internal/refusal"
)

// errOverRelease stays inside the package.
var errOverRelease = errors.New("released more than held")

// A ledger applies the gate's rules to one message at a time. It has no clock
// and never blocks. Only the actor touches it.
type ledger struct {
	tally
	queueCapacity int
	maxBypass     int

	waiters queue // len is tally.pending
	drains  queue
	replies []*request // decided, and not yet told
}

// apply carries out a message other than an abort.
func (l *ledger) apply(r *request) {
	switch r.kind {
	case acquire, try:
		l.acquire(r)
	case drain:
		l.drains.push(r, 0)
		l.settle()
	case release, releaseBare, refill:
		l.release(r)
	case reset, resize, shut:
		l.reconfigure(r)
	}
	if r.aborted {
		l.abort(r)
	}
}

func (l *ledger) acquire(r *request) {
	admitted, err := l.judge(r.kind, r.units, l.queueCapacity)
	switch {
	case admitted:
		l.admitPastOldest(r.units)
		l.reply(r, nil)
	case err != nil:
		l.reply(r, err)
	default:
		r.queued = true
		l.waiters.push(r, r.units)
		l.pending++
	}
}

// abort takes a waiter or a drain out of its queue. If it is in neither, it
// has its reply already, or the abort has overtaken it and apply will see the
// mark.
func (l *ledger) abort(r *request) {
	r.aborted = true
	switch {
	case l.waiters.contains(r):
		l.leave(r.slot)
	case l.drains.contains(r):
		l.reply(l.drains.remove(r.slot).waiter, refusal.ErrWaitTimeout)
	}
}

// leave ends a wait that has gone on too long. If its context is the reason,
// the caller returns that error instead.
func (l *ledger) leave(i int) {
	l.reply(l.dequeue(i).waiter, refusal.ErrWaitTimeout)
	l.settle()
}

// release returns units, and replies with how much available grew.
func (l *ledger) release(r *request) {
	before, excess := l.available(), r.units
	if r.kind != refill {
		returned := min(excess, l.held)
		l.held -= returned
		excess -= returned
	}
	if r.kind != release {
		l.withheld -= min(excess, l.withheld)
	}
	l.settle()

	r.units = max(0, l.available()-before)
	if excess > 0 {
		l.reply(r, errOverRelease)
	} else {
		l.reply(r, nil)
	}
}

func (l *ledger) reconfigure(r *request) {
	if l.closed {
		l.reply(r, refusal.ErrClosed)
		return
	}
	switch r.kind {
	case shut:
		l.closed = true
		l.failWaiters(refusal.ErrClosed)
	case reset:
		l.failWaiters(r.err)
		if r.units >= 0 {
			l.withheld = l.room() - min(r.units, l.room())
		}
	default:
		l.resize(r.units)
	}
	l.settle()
	l.reply(r, nil)
}

func (l *ledger) resize(capacity int64) {
	shrinks := capacity < l.capacity
	l.capacity = capacity
	l.withheld = min(l.withheld, l.room())
	if !shrinks {
		return
	}
	for i, s := range l.waiters.all() {
		if s.weight > capacity {
			l.reply(l.dequeue(i).waiter, shrunk(s.weight, capacity))
		}
	}
}

func (l *ledger) failWaiters(err error) {
	for i := range l.waiters.all() {
		l.reply(l.dequeue(i).waiter, err)
	}
}

// settle follows every change: it serves the waiters, then the drains.
func (l *ledger) settle() {
	for l.grantNext() {
	}
	if l.idle() {
		for i := range l.drains.all() {
			l.reply(l.drains.remove(i).waiter, nil)
		}
	}
}

// grantNext is the order of service: the oldest waiter if it fits, else the
// oldest that does fit, if the bypass bound allows. An epoch's plan is the
// first case, decided ahead of time.
func (l *ledger) grantNext() bool {
	if l.pending == 0 {
		return false
	}
	if l.waiters.oldest().weight <= l.available() {
		granted := l.dequeue(l.waiters.head)
		l.held += granted.weight
		l.reply(granted.waiter, nil)
		return true
	}
	if l.passesLeft == 0 {
		return false
	}
	i, found := l.waiters.firstFit(l.available())
	if found {
		granted := l.dequeue(i)
		l.admitPastOldest(granted.weight)
		l.reply(granted.waiter, nil)
	}
	return found
}

func (l *ledger) admitPastOldest(weight int64) {
	l.held += weight
	if l.pending > 0 && l.passesLeft != unbounded {
		l.passesLeft--
	}
}

func (l *ledger) dequeue(i int) slot {
	if i == l.waiters.head {
		l.passesLeft = l.maxBypass
	}
	l.pending--
	return l.waiters.remove(i)
}

func (l *ledger) reply(r *request, err error) {
	r.err = err
	l.replies = append(l.replies, r)
}

func shrunk(weight, capacity int64) error {
	if capacity == 0 {
		return refusal.ErrUnavailable
	}
	return refusal.Shrunk(weight, capacity)
}
