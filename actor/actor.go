package actor

import (
	"context"
	"runtime/pprof"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/fair"
	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/sched"
)

// An actor is the state of the goroutine that owns a gate's queue. It outlives
// the goroutine, so that the next one starts with its buffers.
type actor struct {
	engine  *Engine
	mailbox *mailbox
	ledger  Ledger
	alarm   clock.Alarm
	turns   *fair.Turns[envelope] // the ledger's chooser, if the gate has an usher

	arrivals [maxJoins]*request // this epoch's joins, by ticket

	epochs epochSupply
	slots  int // what the queue took up when the last epoch was made
}

// run works in turns until nobody waits and no message is on its way.
func (a *actor) run() {
	// Or profiles would charge the gate's work to whoever started it.
	pprof.SetGoroutineLabels(context.Background())

	m, handled := a.mailbox, int64(0)
	for {
		a.awaitWork()
		a.sealEpoch()
		a.ledger.Advance()
		aborts := handleBatch(m.aborts, a.abort)
		if aborts > 0 {
			a.sweep()
		}
		handled += aborts + handleBatch(m.calls, a.apply)
		nextExpiry := a.expire() // after the calls, so that a grant beats the max wait
		a.alarm.Set(min(nextExpiry, a.ledger.Due()))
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

// awaitWork sleeps until a nudge or the alarm. Every message is followed by a
// nudge, since to sleep on one channel costs much less than a select on all.
func (a *actor) awaitWork() {
	m := a.mailbox
	sched.Step("await work")
	if len(m.calls) > 0 || len(m.aborts) > 0 {
		return // their nudges may have been dropped
	}
	if a.alarm.Rings() == nil {
		<-m.nudges
		return
	}
	sched.Step("await work or the alarm")
	select {
	case <-m.nudges:
	case <-a.alarm.Rings():
		a.alarm.Rang()
	}
}

// handleBatch handles the messages that are in the inbox now.
func handleBatch[M any](inbox <-chan M, handle func(M)) (handled int64) {
	sched.Step("take messages")
	for range len(inbox) {
		handle(<-inbox)
		handled++
	}
	return handled
}

// sealEpoch ends the epoch, and brings the ledger up to date with what callers
// did during it. Most of that is done while the word is still open, since a call
// that meets the seal may become a message, and cause another seal.
func (a *actor) sealEpoch() {
	ep := a.engine.current()
	var known ledger.Position
	if ep.contended() {
		known = a.catchUp(ep, known, ep.word.Load())
	}
	a.catchUp(ep, known, ep.word.Seal())
}

// catchUp waits for the joins that the word counts. They are filed by ticket,
// since the order of the swaps is the order of the queue and the sends may come
// in another. So one with a later ticket may come early, and wait in arrivals.
func (a *actor) catchUp(ep *epoch, from ledger.Position, word int64) (to ledger.Position) {
	to = ep.decode(word)
	joined := a.arrivals[from.Joined:to.Joined]
	for i := range joined {
		for joined[i] == nil {
			sched.Step("receive join")
			r := <-a.mailbox.joins
			a.arrivals[r.Call.ticket] = r
		}
	}
	a.ledger.CatchUp(&ep.plan, from, to, joined)
	clear(joined)
	return to
}

func (a *actor) publishEpoch() (contended bool) {
	l := &a.ledger
	slots := l.Trim()
	if slots < a.slots/2 && a.slots > maxPlan {
		a.epochs = nil // the plans of those already used would keep a crowd's array alive
	}
	a.slots = slots

	// A nudge is dropped only here, while it must be about an epoch that has
	// ended or a message that awaitWork will see. After publishing it could be
	// the news that the queue is empty.
	sched.Step("drop nudge")
	signalled(a.mailbox.nudges)

	if contended = l.Contended(); contended {
		a.engine.publish(a.epochs.newContendedEpoch(l, a.mailbox))
	} else {
		a.engine.publish(a.engine.newUncontendedEpoch(l.Books))
	}
	return contended
}

func (a *actor) sendReplies() {
	l := &a.ledger
	for _, r := range l.Decided {
		r.Call.wake()
	}
	clear(l.Decided)
	l.Decided = l.Decided[:0]
	if cap(l.Decided) > 2*batchSize {
		l.Decided = nil
	}
}
