package proptest

import (
	"slices"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A fault is one mistake that the faulty gate can be told to make.
type fault string

// Mistakes in the rules. Those that take goroutines are in faulty_gate_test.go.
const (
	noFault             fault = "no fault"
	abortedTakesAUnit   fault = "an aborted waiter takes a unit"
	resetFreesHeld      fault = "reset frees held units"
	releaseRepeats      fault = "release is not idempotent"
	refillWakesNobody   fault = "a refill loses its wake-up"
	leaverWakesNobody   fault = "a waiter that leaves does not wake those it blocked"
	lastInFirstOut      fault = "order is LIFO"
	oneBypassTooMany    fault = "the bypass bound is off by one"
	sumWrapsAround      fault = "active plus weight wraps around"
	queueHasASparePlace fault = "the queue takes one waiter too many"
	releaseGoesNegative fault = "an over-release takes held below 0"
	resizeReopens       fault = "resize reopens a closed gate"
	drainIgnoresWaiters fault = "drain ignores waiters"
	shrinkStrandsHeavy  fault = "a shrink strands waiters that can never fit"
)

// A ledger is the rules of a plain gate, with one fault or none.
type ledger struct {
	call.Config
	fault fault

	held, withheld int64
	passed         int
	closed         bool
	queue          []call.Op
	drains         []model.ID
	permits        map[model.ID]int64
	woken          []model.Wake
}

func newLedger(c call.Config, f fault) *ledger {
	return &ledger{Config: c, fault: f, withheld: max(0, c.Capacity-c.InitialTokens), permits: map[model.ID]int64{}}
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
		if out.Result = l.judge(op); out.Result == model.OK {
			l.admit(op)
		} else if out.Result == model.Waiting {
			l.queue = append(l.queue, op)
		}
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
	case call.Reset, call.ResetAvailable, call.Resize, call.Close:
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

func (l *ledger) mayPass() bool {
	return len(l.queue) == 0 || l.passed < l.MaxBypass || l.fault == oneBypassTooMany && l.passed == l.MaxBypass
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
	case op.N > l.Capacity:
		return l.outweighed()
	case l.fits(op.N) && l.mayPass():
		return model.OK
	case op.Verb == call.Try:
		return model.Unavailable
	case len(l.queue) > l.QueueCapacity, len(l.queue) == l.QueueCapacity && l.fault != queueHasASparePlace:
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

func (l *ledger) admit(op call.Op) {
	l.held += op.N
	l.permits[op.ID] = op.N
	if len(l.queue) > 0 {
		l.passed++
	}
}

// wake ends the wait of those that pick chooses, which may change the ledger.
func (l *ledger) wake(why model.Result, pick func(call.Op) bool) {
	order := slices.Clone(l.queue)
	if l.fault == lastInFirstOut {
		slices.Reverse(order)
	}
	for _, op := range order {
		if pick(op) {
			i := slices.Index(l.queue, op)
			if l.queue = slices.Delete(l.queue, i, i+1); i == 0 {
				l.passed = 0
			}
			l.woken = append(l.woken, model.Wake{ID: op.ID, Result: why})
		}
	}
}

func (l *ledger) serve() {
	l.wake(model.OK, func(op call.Op) bool {
		granted := l.fits(op.N) && (op == l.queue[0] || l.mayPass())
		if granted {
			l.admit(op)
		}
		return granted
	})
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
	l.wake(model.ContextDone, func(op call.Op) bool { return op.ID == id })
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
	everyone := func(call.Op) bool { return true }
	switch {
	case op.Verb == call.Close:
		l.closed = true
		l.wake(model.Closed, everyone)
	case op.N < 0 && op.Verb != call.Reset:
		return model.InvalidConfig
	case l.closed && (op.Verb != call.Resize || l.fault != resizeReopens):
		return model.Closed
	case op.Verb == call.Resize:
		l.Capacity, l.closed = op.N, false
		l.withheld = min(l.withheld, max(0, op.N-l.held))
		l.wake(l.outweighed(), func(w call.Op) bool { return w.N > op.N && l.fault != shrinkStrandsHeavy })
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
