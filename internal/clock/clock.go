// Package clock is the time as the limiters keep it: a monotonic duration, which
// is cheaper to read and to store than a time.Time.
package clock

import (
	"math"
	"time"
)

// Never is the time of an event that is not due at all.
const Never = time.Duration(math.MaxInt64)

var origin = time.Now()

// Now can be negative in a synctest bubble.
func Now() time.Duration { return time.Since(origin) }

// At returns what Now was at that time.
func At(t time.Time) time.Duration { return t.Sub(origin) }

// After returns the time that is d later than t, or Never if there is none.
func After(t, d time.Duration) time.Duration { return t + min(d, Never-max(t, 0)) }

// An Alarm is an actor's one timer. The zero Alarm is off.
type Alarm struct {
	timer *time.Timer // made when it is first set
	on    bool
	due   time.Duration
}

// Set makes the alarm ring no later than due, or turns it off for Never. It may
// ring early, since moving it on for each waiter that is granted would cost more.
func (a *Alarm) Set(due time.Duration) {
	switch {
	case due == Never:
		if a.on {
			a.timer.Stop()
		}
	case a.timer == nil:
		a.timer, a.due = time.NewTimer(due-Now()), due
	case !a.on || due < a.due:
		a.timer.Reset(due - Now())
		a.due = due
	}
	a.on = due != Never
}

// Rings returns nil while the alarm is off. Whoever receives from it calls Rang.
func (a *Alarm) Rings() <-chan time.Time {
	if !a.on {
		return nil
	}
	return a.timer.C
}

// Rang notes that the ring was received, which turns the alarm off.
func (a *Alarm) Rang() { a.on = false }
