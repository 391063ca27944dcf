package actor

import (
	"time"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/sched"
)

// sweep lets the oldest waiters go if their contexts have ended. Cancellations
// come in crowds, and each that finds its reply ready saves an abort message
// and a second sleep.
func (a *actor) sweep() {
	for swept := 0; swept < batchSize && a.ledger.Pending() > 0; swept++ {
		oldest := a.ledger.Oldest()
		sched.Step("poll oldest context")
		if !signalled(oldest.Call.done) {
			return
		}
		a.ledger.Leave(oldest, errGaveUp)
	}
}

// expire lets go of the waiters whose max wait has run out, and returns when the next
// is due. All have the same max wait, so the oldest is always due first, and that
// time also covers those that join while the actor sleeps.
func (a *actor) expire() (next time.Duration) {
	maxWait := a.mailbox.maxWait
	if maxWait == 0 {
		return clock.Never
	}
	now := clock.Now()
	for expired := 0; a.ledger.Pending() > 0; expired++ {
		oldest := a.ledger.Oldest()
		if due := clock.After(oldest.Since, maxWait); now < due || expired == batchSize {
			return due
		}
		a.ledger.Leave(oldest, refusal.ErrWaitTimeout)
	}
	return clock.Never
}
