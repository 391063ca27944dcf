package actor

import (
	"time"

	"github.com/permitgate/permitgate/internal/sched"
)

// sweep lets the oldest waiters go if their contexts have ended. Cancellations
// come in crowds, and each that finds its reply ready saves an abort message
// and a second sleep.
func (a *actor) sweep() {
	l := &a.ledger
	for swept := 0; swept < batchSize && l.pending > 0; swept++ {
		sched.Step("poll oldest context")
		if !signalled(l.waiters.oldest().waiter.done) {
			return
		}
		l.leave(l.waiters.head)
	}
}

// expire lets go of the waiters whose max wait has run out, and sets the alarm
// for the next. All have the same max wait, so the oldest is always due first,
// and one alarm also covers those that join while the actor sleeps.
func (a *actor) expire() {
	l, m := &a.ledger, a.mailbox
	if m.maxWait == 0 {
		return
	}
	now := m.clock()
	for expired := 0; l.pending > 0; expired++ {
		remaining := m.maxWait - (now - l.waiters.oldest().waiter.since)
		if remaining > 0 || expired == batchSize {
			a.alarm.set(remaining)
			return
		}
		l.leave(l.waiters.head)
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

func (a *alarm) rings() <-chan time.Time {
	if a.timer == nil {
		return nil
	}
	return a.timer.C
}
