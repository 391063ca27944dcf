package actor

import (
	"context"
	"runtime/pprof"

	"github.com/permitgate/permitgate/internal/sched"
)

// An actor is the state of the goroutine that owns a gate's queue. It outlives
// the goroutine, so that the next one starts with its buffers.
type actor struct {
	engine  *Engine
	mailbox *mailbox
	ledger  ledger
	epochs  epochSupply
	alarm   alarm

	arrivals [maxJoins]*request // this epoch's joins, by ticket
	arrived  int
}

func newActor(e *Engine, m *mailbox) actor {
	return actor{engine: e, mailbox: m, ledger: ledger{queueCapacity: e.queueCapacity, maxBypass: e.maxBypass}}
}

// run works in rounds until nobody waits and no message is on its way.
func (a *actor) run() {
	// Or profiles would charge the gate's work to whoever started it.
	pprof.SetGoroutineLabels(context.Background())

	m, handled := a.mailbox, int64(0)
	for {
		call, abort := a.awaitWork()
		a.sealEpoch()
		aborts := handleBatch(abort, m.aborts, a.ledger.abort)
		if aborts > 0 {
			a.sweep()
		}
		handled += aborts + handleBatch(call, m.calls, a.ledger.apply)
		a.expire() // after the calls, so that a grant beats the max wait
		contended := a.publishEpoch()
		// Replies follow the new epoch. Callers still read the sealed one, so a
		// caller told sooner could go on to see the state before its own call.
		a.sendReplies()
		if contended {
			continue
		}

		sched.Step("retire")
		if m.promised.Sub(handled) == 0 {
			return // the next actor may have started already
		}
		handled = 0
	}
}

// awaitWork returns a call, an abort, or neither after a nudge or the alarm.
func (a *actor) awaitWork() (call, abort *request) {
	m := a.mailbox
	sched.Step("await work")
	if len(m.calls) > 0 || len(m.aborts) > 0 {
		return nil, nil
	}
	select {
	case call = <-m.calls:
	case abort = <-m.aborts:
	case <-m.nudges:
	case <-a.alarm.rings():
	}
	return call, abort
}

// handleBatch handles the message in hand, if any, and those now in the inbox.
func handleBatch(inHand *request, inbox <-chan *request, handle func(*request)) (handled int64) {
	if inHand != nil {
		handle(inHand)
		handled++
	}
	sched.Step("take messages")
	for range len(inbox) {
		handle(<-inbox)
		handled++
	}
	return handled
}

// sealEpoch ends the epoch, and brings the ledger up to date with what callers
// did during it.
func (a *actor) sealEpoch() {
	ep := a.engine.current()
	// Most joins are taken while the word is still open, to keep the seal short.
	a.receiveJoins(ep.decode(ep.word.Load()).joined)
	end := ep.decode(ep.word.Seal())
	a.receiveJoins(end.joined)

	l := &a.ledger
	ep.tallyAt(end, &l.tally)
	l.waiters.dropFront(end.granted) // woken by releasers, and perhaps reused by now
	for _, r := range a.arrivals[:a.arrived] {
		l.waiters.push(r, r.units)
	}
	clear(a.arrivals[:a.arrived])
	a.arrived = 0
}

// receiveJoins waits until that many joins have arrived. They are filed by
// ticket, since the order of the swaps is the order of the queue and the sends
// may come in another.
func (a *actor) receiveJoins(joined int) {
	for ; a.arrived < joined; a.arrived++ {
		sched.Step("receive join")
		r := <-a.mailbox.joins
		a.arrivals[r.ticket] = r
	}
}

func (a *actor) publishEpoch() (contended bool) {
	l := &a.ledger
	if l.waiters.trim() {
		a.epochs = nil // the plans of those already used would keep the old array alive
	}
	l.drains.trim()

	// A nudge is dropped only here, while it must be about an epoch that has
	// ended. After publishing it could be the news that the queue is empty.
	sched.Step("drop nudge")
	signalled(a.mailbox.nudges)

	contended = l.pending > 0 || l.drains.len > 0
	if contended {
		a.engine.publish(a.epochs.newContendedEpoch(l, a.mailbox))
	} else {
		a.engine.publish(newUncontendedEpoch(l.tally))
	}
	return contended
}

func (a *actor) sendReplies() {
	l := &a.ledger
	for _, r := range l.replies {
		r.wake()
	}
	clear(l.replies)
	l.replies = l.replies[:0]
	if cap(l.replies) > maxPlan {
		l.replies = nil
	}
}
