package proptest

import (
	"slices"
	"time"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A fault is one mistake that the faulty gate can be told to make.
type fault string

// Mistakes in the rules. Those of the queue are in faulty_queue_test.go, and
// those that take goroutines in faulty_gate_test.go.
const (
	noFault                 fault = "no fault"
	abortedTakesAUnit       fault = "an aborted waiter takes a unit"
	resetFreesHeld          fault = "reset frees held units"
	releaseRepeats          fault = "release is not idempotent"
	refillWakesNobody       fault = "a refill loses its wake-up"
	leaverWakesNobody       fault = "a waiter that leaves does not wake those it blocked"
	sumWrapsAround          fault = "active plus weight wraps around"
	queueHasASparePlace     fault = "the queue takes one waiter too many"
	releaseGoesNegative     fault = "an over-release takes held below 0"
	resizeReopens           fault = "resize reopens a closed gate"
	drainIgnoresWaiters     fault = "drain ignores waiters"
	shrinkStrandsHeavy      fault = "a shrink strands waiters that can never fit"
	shrinkIgnoresMaxWeight  fault = "a shrink fails waiters within the max weight"
	maxWeightYieldsToFit    fault = "a weight above the max is admitted if it fits"
	loweringPutsOut         fault = "lowering the queue's bound puts waiters out"
	maxWaitRunsLate         fault = "the maximum wait runs out late"
	lowPriorityNeverExpires fault = "a waiter behind a higher priority has no maximum wait"
)

// A ledger is the rules of a gate, with one fault or none.
type ledger struct {
	call.Config
	fault fault

	held, withheld int64
	closed         bool
	now            time.Duration
	drains         []model.ID
	permits        map[model.ID]int64
	woken          []model.Wake

	queue          []*queued // oldest first
	first          *queued
	passed         int
	rounds, served int64
	heaviestEver   int64 // since the queue was last empty

	seen map[string]bool // if not nil, the rare states that it has been in
}

func newLedger(c call.Config, f fault) *ledger {
	return &ledger{Config: c, fault: f, withheld: max(0, c.Capacity-c.InitialTokens), permits: map[model.ID]int64{}}
}

func (l *ledger) saw(state string, now bool) {
	if l.seen != nil {
		l.seen[state] = l.seen[state] || now
	}
}

func (l *ledger) available() int64 { return l.Capacity - l.held - l.withheld }

func (l *ledger) snapshot() model.Snapshot {
	return model.Snapshot{
		Capacity: l.Capacity, Available: l.available(), Active: l.held + l.withheld, Withheld: l.withheld,
		Pending: len(l.queue), QueueCapacity: l.QueueCapacity, Closed: l.closed,
	}
}

func (l *ledger) apply(op call.Op) (out model.Outcome) {
	before := l.available()
	l.woken = nil
	switch op.Verb {
	case call.Acquire, call.Try:
		out.Result = l.ask(op)
	case call.Sleep:
		l.sleep(op.Duration())
	case call.Drain:
		out.Result = l.drain(op)
	case call.Cancel:
		l.cancel(op.ID)
	case call.Release:
		l.held = max(0, l.held-l.permits[op.ID])
		if l.fault != releaseRepeats {
			delete(l.permits, op.ID)
		}
		l.serve()
	case call.ReleaseUnits, call.Refill:
		l.free(op)
		out.Freed = max(0, l.available()-before)
	case call.Reset, call.ResetAvailable, call.Resize, call.ResizeQueue, call.Close:
		out.Result = l.reconfigure(op)
	}
	if l.idle() {
		for _, id := range l.drains {
			l.woken = append(l.woken, model.Wake{ID: id})
		}
		l.drains = nil
	}
	out.Woken = l.woken
	return out
}

func (l *ledger) fits(weight int64) bool {
	if l.fault == sumWrapsAround {
		return l.held+l.withheld+weight <= l.Capacity
	}
	return weight <= l.available()
}

func (l *ledger) idle() bool {
	return l.held == 0 && (len(l.queue) == 0 || l.fault == drainIgnoresWaiters)
}

func (l *ledger) judge(op call.Op) model.Result {
	switch {
	case op.N < 1:
		return model.InvalidWeight
	case op.Dead:
		return model.ContextDone
	case l.closed:
		return model.Closed
	case l.MaxWeight > 0 && op.N > l.MaxWeight && (l.fault != maxWeightYieldsToFit || !l.fits(op.N)):
		return model.TooHeavy
	case l.MaxWeight == 0 && op.N > l.Capacity:
		return l.outweighed()
	case l.fits(op.N) && (l.outranks(op) || l.mayPass()):
		return model.OK
	case op.Verb == call.Try:
		return model.Unavailable
	case l.full() && l.victim(op) == nil:
		return model.QueueFull
	}
	return model.Waiting
}

func (l *ledger) outweighed() model.Result {
	if l.Capacity == 0 {
		return model.Unavailable
	}
	return model.TooHeavy
}

func (l *ledger) take(op call.Op) {
	l.held += op.N
	l.permits[op.ID] = op.N
}

func (l *ledger) ask(op call.Op) model.Result {
	result := l.judge(op)
	switch {
	case result == model.OK:
		l.admit(op)
	case result == model.Waiting:
		l.join(op)
	case result == model.Unavailable && l.fault == tryPutsOut && l.full():
		l.putOut(op)
	}
	return result
}

// patience is how long that waiter may wait, or 0 for ever.
func (l *ledger) patience(op call.Op) time.Duration {
	switch {
	case l.fault == maxWaitRunsLate:
		return 2 * l.MaxWait
	case l.fault == lowPriorityNeverExpires && l.first != nil && op.Priority < l.first.Priority:
		return 0
	}
	return l.MaxWait
}

func (l *ledger) sleep(d time.Duration) {
	l.now += d
	for _, due := range slices.Clone(l.queue) {
		if patience := l.patience(due.Op); patience > 0 && l.now-due.since >= patience {
			l.wake(model.WaitTimeout, func(w *queued) bool {
				l.saw("a waiter times out behind a newer one of higher priority", w == due && l.first != nil && w.Priority < l.first.Priority)
				return w == due
			})
			l.serve()
		}
	}
}

func (l *ledger) drain(op call.Op) model.Result {
	switch {
	case l.idle():
		return model.OK
	case op.Dead:
		return model.ContextDone
	}
	l.drains = append(l.drains, op.ID)
	return model.Waiting
}

func (l *ledger) cancel(id model.ID) {
	if i := slices.Index(l.drains, id); i >= 0 {
		l.drains = slices.Delete(l.drains, i, i+1)
		l.woken = append(l.woken, model.Wake{ID: id, Result: model.ContextDone})
		return
	}
	l.wake(model.ContextDone, func(w *queued) bool { return w.ID == id })
	if l.fault == abortedTakesAUnit && len(l.woken) > 0 {
		l.held++
	}
	if l.fault != leaverWakesNobody {
		l.serve()
	}
}

func (l *ledger) free(op call.Op) {
	units := max(0, op.N)
	if op.Verb == call.ReleaseUnits {
		held := min(units, l.held)
		if l.fault == releaseGoesNegative && l.withheld == 0 {
			held = units
		}
		l.held, units = l.held-held, units-held
	}
	l.withheld -= min(units, l.withheld)
	if op.Verb != call.Refill || l.fault != refillWakesNobody {
		l.serve()
	}
}

func (l *ledger) reconfigure(op call.Op) model.Result {
	everyone := func(*queued) bool { return true }
	switch {
	case op.Verb == call.Close:
		l.closed = true
		l.wake(model.Closed, everyone)
	case op.N < 0 && op.Verb != call.Reset:
		return model.InvalidConfig
	case l.closed && (op.Verb != call.Resize || l.fault != resizeReopens):
		return model.Closed
	case op.Verb == call.ResizeQueue:
		l.QueueCapacity = int(op.N)
		for l.fault == loweringPutsOut && len(l.queue) > l.QueueCapacity && l.putOut(call.Op{Priority: 127}) {
			l.serve()
		}
	case op.Verb == call.Resize:
		before := l.Capacity
		l.Capacity, l.closed = op.N, false
		l.withheld = min(l.withheld, max(0, op.N-l.held))
		if l.MaxWeight == 0 && l.fault != shrinkStrandsHeavy || l.fault == shrinkIgnoresMaxWeight {
			l.wake(l.outweighed(), func(w *queued) bool { return w.N > op.N })
		}
		l.reconsiderFirst(before)
		l.serve()
	default:
		if l.fault == resetFreesHeld {
			l.held = 0
		}
		if op.Verb == call.ResetAvailable {
			l.withheld = max(0, max(0, l.Capacity-l.held)-op.N)
		}
		l.wake(model.Reset, everyone)
	}
	return model.OK
}
