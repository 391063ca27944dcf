package actor

import (
	"time"

	"github.com/permitgate/permitgate/internal/observe"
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

// expire lets go of the waiters whose max wait has run out, and sets the alarm
// for the next. All have the same max wait, so the oldest is always due first,
// and one alarm also covers those that join while the actor sleeps.
func (a *actor) expire() {
	maxWait := a.mailbox.maxWait
	if maxWait == 0 {
		return
	}
	now := observe.Clock()
	for expired := 0; a.ledger.Pending() > 0; expired++ {
		oldest := a.ledger.Oldest()
		if remaining := maxWait - max(0, now-oldest.Since); remaining > 0 || expired == batchSize {
			a.alarm.set(remaining)
			return
		}
		a.ledger.Leave(oldest, refusal.ErrWaitTimeout)
	}
	a.alarm.stop()
}

// An alarm is a timer that is made when it is first set.
type alarm struct{ timer *time.Timer }

func (a *alarm) set(d time.Duration) {
	if a.timer == nil {
		a.timer = time.NewTimer(d)
	} else {
		a.timer.Reset(d)
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
