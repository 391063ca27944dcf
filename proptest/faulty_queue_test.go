package proptest

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// Mistakes in who goes next, who is put out and who is shed.
const (
	lastInFirstOut      fault = "order is LIFO"
	oneBypassTooMany    fault = "the bypass bound is off by one"
	priorityIgnored     fault = "priority is ignored"
	prioritiesInBands   fault = "priorities far from 0 are lumped together"
	outrankerIsAPass    fault = "a newcomer that outranks all counts as a pass"
	passesAreInherited  fault = "a joiner inherits the passes of the first that it displaces"
	joinServesNobody    fault = "a join that displaces the first serves nobody"
	putsOutTheOldest    fault = "the oldest of the lowest priority is put out"
	putsOutAnEqual      fault = "an equal priority is put out"
	tryPutsOut          fault = "a refused try puts a waiter out"
	putsOutToTheBound   fault = "one joiner puts out all above a lowered bound"
	backlogWraps        fault = "the backlog wraps around"
	backlogRemembers    fault = "the heaviest in the backlog has left"
	switchIsLate        fault = "newest first starts a round late"
	planOutlivesSwitch  fault = "the next waiter is chosen before the switch"
	sheddingNeverEnds   fault = "shedding outlasts an empty queue"
	newcomersUncounted  fault = "newcomers do not count towards a round"
	newestBeatsPriority fault = "newest first beats priority"
	heavyLosesItsPlace  fault = "a heavy first waiter loses its place to the newest"
	latecomersStay      fault = "those who come after the switch are shed a round late"
	oversizeBlocks      fault = "a waiter that outweighs the capacity takes the first place"
	burstStays          fault = "those who came before the switch are never shed"
)

type queued struct {
	call.Op
	since time.Duration
	round int64
}

func (l *ledger) rank(op call.Op) int8 {
	switch l.fault {
	case priorityIgnored:
		return 0
	case prioritiesInBands:
		return min(max(op.Priority, -64), 64)
	}
	return op.Priority
}

func (l *ledger) newestFirst() bool {
	return l.rounds > 10 || l.rounds == 10 && l.fault != switchIsLate || l.fault == lastInFirstOut
}

// inOrder returns the waiters in the order of service.
func (l *ledger) inOrder() []*queued {
	order := slices.Clone(l.queue)
	if l.newestFirst() {
		if slices.Reverse(order); l.fault == newestBeatsPriority {
			return order
		}
	}
	slices.SortStableFunc(order, func(a, b *queued) int { return cmp.Compare(l.rank(b.Op), l.rank(a.Op)) })
	return order
}

func (l *ledger) outranks(op call.Op) bool { return l.first == nil || l.rank(op) > l.rank(l.first.Op) }

func (l *ledger) mayPass() bool {
	return l.passed < l.MaxBypass || l.fault == oneBypassTooMany && l.passed == l.MaxBypass
}

func (l *ledger) full() bool {
	return len(l.queue) > l.QueueCapacity || len(l.queue) == l.QueueCapacity && l.fault != queueHasASparePlace
}

// victim returns the waiter that a newcomer would put out, or nil.
func (l *ledger) victim(op call.Op) *queued {
	if len(l.queue) == 0 {
		return nil
	}
	candidates := slices.Clone(l.queue)
	if l.fault != putsOutTheOldest {
		slices.Reverse(candidates)
	}
	lowest := slices.MinFunc(candidates, func(a, b *queued) int { return cmp.Compare(l.rank(a.Op), l.rank(b.Op)) })
	if l.rank(lowest.Op) < l.rank(op) || l.rank(lowest.Op) == l.rank(op) && l.fault == putsOutAnEqual {
		return lowest
	}
	return nil
}

func (l *ledger) putOut(op call.Op) bool {
	victim := l.victim(op)
	l.wake(model.QueueFull, func(w *queued) bool { return w == victim })
	return victim != nil
}

func (l *ledger) join(op call.Op) {
	full := l.full()
	if full && l.fault == putsOutAnEqual {
		l.putOut(op)
		full = false
	}
	l.enqueue(op)
	for full && l.putOut(op) {
		full = l.fault == putsOutToTheBound && len(l.queue) > l.QueueCapacity
	}
	if l.fault != joinServesNobody {
		l.serve()
	}
}

func (l *ledger) enqueue(op call.Op) {
	w := &queued{op, l.now, l.rounds}
	displaces := l.outranks(op) && l.holdable(w)
	if !displaces && l.holdable(w) && l.newestFirst() && l.rank(op) == l.rank(l.first.Op) {
		gathering := l.available() > 0 || l.passed > 0
		displaces = l.MaxBypass == model.Unbounded || !gathering || l.fault == heavyLosesItsPlace
		l.saw("a heavy first waiter keeps its place by its units", !displaces && l.passed == 0)
		l.saw("a heavy first waiter keeps its place by its passes", !displaces && l.available() <= 0)
	}
	if displaces {
		l.saw("a first waiter that was passed is displaced", l.passed > 0 && l.MaxBypass != model.Unbounded)
		if l.first = w; l.fault != passesAreInherited {
			l.passed = 0
		}
	}
	l.queue = append(l.queue, w)
	l.heaviestEver = max(l.heaviestEver, op.N)
}

// wake ends the wait of those that pick chooses, and serves nobody.
func (l *ledger) wake(why model.Result, pick func(*queued) bool) {
	l.queue = slices.DeleteFunc(l.queue, func(w *queued) bool {
		if !pick(w) {
			return false
		}
		if l.woken = append(l.woken, model.Wake{ID: w.ID, Result: why}); w == l.first {
			l.first, l.passed = nil, 0
		}
		return true
	})
	switch {
	case len(l.queue) == 0:
		if l.heaviestEver = 0; l.fault != sheddingNeverEnds {
			l.saw("shedding ends", l.newestFirst())
			l.rounds, l.served = 0, 0
		}
	case l.first == nil:
		l.first = l.foremost()
	}
}

func (l *ledger) holdable(w *queued) bool { return w.N <= l.Capacity || l.fault == oversizeBlocks }

// foremost returns the waiter to fill the first place, or nil.
func (l *ledger) foremost() *queued {
	order := l.inOrder()
	if i := slices.IndexFunc(order, l.holdable); i >= 0 {
		return order[i]
	}
	return nil
}

// reconsiderFirst follows a resize from that capacity.
func (l *ledger) reconsiderFirst(before int64) {
	if w := l.foremost(); l.first == nil || !l.holdable(l.first) || w.N > before && l.fault != oversizeBlocks {
		l.saw("a resize changes the first waiter", l.first != nil && w != nil)
		l.first, l.passed = w, 0
	}
}

func (l *ledger) serve() {
	for l.first != nil {
		next := l.first
		if !l.fits(next.N) {
			fits := func(w *queued) bool { return l.fits(w.N) }
			if !l.mayPass() || !slices.ContainsFunc(l.queue, fits) {
				return
			}
			order := l.inOrder()
			next = order[slices.IndexFunc(order, fits)]
			l.passed++
		}
		l.take(next.Op)
		grant := func() { l.wake(model.OK, func(w *queued) bool { return w == next }) }
		if l.fault == planOutlivesSwitch {
			grant()
		}
		roundEnded := l.count(next.N)
		l.saw("a hand-off brings on the switch", roundEnded && l.rounds == 10 && next == l.first && len(l.queue) > 2)
		if grant(); roundEnded {
			l.shed()
		}
	}
}

// admit lets in a newcomer.
func (l *ledger) admit(op call.Op) {
	l.take(op)
	l.saw("a newcomer outranks a first waiter that may not be passed", l.first != nil && !l.mayPass())
	if !l.outranks(op) || l.first != nil && l.fault == outrankerIsAPass {
		l.passed++
	}
	if l.fault != newcomersUncounted && l.count(op.N) {
		l.saw("a newcomer brings on the switch", l.rounds == 10)
		l.shed()
		l.serve()
	}
}

func (l *ledger) count(weight int64) (roundEnded bool) {
	if !l.Shedding || len(l.queue) == 0 {
		return false
	}
	if l.served = min(l.served, l.Capacity) - l.Capacity + weight; l.served < 0 {
		l.served += l.Capacity
		return false
	}
	l.rounds++
	return true
}

func (l *ledger) shed() {
	patience := min(6, max(2, 48/l.Capacity))
	if l.fault == latecomersStay {
		patience++
	}
	l.wake(model.Shed, func(w *queued) bool {
		late := w.round >= 10 && l.rounds >= w.round+patience
		early := w.round < 10 && l.rounds >= 64 && l.fault != burstStays
		l.saw("one that came after the switch is shed", late)
		l.saw("one that came before the switch is shed", early)
		l.saw("the first waiter is shed", (late || early) && w == l.first)
		return late || early
	})
}

func (l *ledger) backlog() (units, heaviest int64) {
	for _, w := range l.queue {
		if units += w.N; units < 0 && l.fault != backlogWraps {
			units = math.MaxInt64
		}
		heaviest = max(heaviest, w.N)
	}
	if l.fault == backlogRemembers {
		heaviest = l.heaviestEver
	}
	return units, heaviest
}
