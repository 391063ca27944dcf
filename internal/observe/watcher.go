// Package observe delivers events to the observers of any kind of limiter, and
// keeps track of who holds its permits.
package observe

import (
	"runtime"
	"time"

	"github.com/permitgate/permitgate/internal/clock"
)

// A Call is what an acquire asked for.
type Call struct {
	Weight   int64
	Key      string
	Priority int8
}

// An Observer is told of a call, with its wait or its hold. As one struct these
// would not fit in registers, and each copy would stall the processor.
type Observer func(c Call, took time.Duration)

// A Watcher is all who watch one limiter. Options set it up, and it does not
// change afterwards. A limiter that nobody watches has none.
type Watcher struct {
	onAdmit, onRelease Observer
	onRefuse           func(Call, Refusal)

	tracker    *tracker // nil without tracking
	longHold   time.Duration
	onLongHold func(Holder)
}

// OnAdmit adds an observer of admissions.
func (w *Watcher) OnAdmit(next Observer) { w.onAdmit = then(w.onAdmit, next) }

// OnRelease adds an observer of releases.
func (w *Watcher) OnRelease(next Observer) { w.onRelease = then(w.onRelease, next) }

// OnRefuse adds an observer of refusals.
func (w *Watcher) OnRefuse(next func(Call, Refusal)) {
	first := w.onRefuse
	w.onRefuse = func(c Call, r Refusal) {
		defer next(c, r)
		if first != nil {
			first(c, r)
		}
	}
}

// then calls next even if first panics, or next would see a release for an
// admission that it had missed.
func then(first, next Observer) Observer {
	if first == nil {
		return next
	}
	return func(c Call, took time.Duration) {
		defer next(c, took)
		first(c, took)
	}
}

// Admitted reports an admission, and returns the token for [Watcher.Released]:
// the time on the clock, which tracking moves on by a nanosecond for each earlier
// admission of the same instant. Call it on the goroutine that asked.
//
// If an observer panics the caller will never have its permit, so giveBack is
// called to return the units, and the release is reported.
func (w *Watcher) Admitted(c Call, wait time.Duration, giveBack func()) (token int64) {
	if w.tracker == nil {
		token = int64(clock.Now())
	} else {
		// Both captures are made here, since each frame below the caller's adds to
		// their cost. A profile cannot be handed a stack, nor asked for one.
		const skip = 2 // the function that captures, and this one
		var pcs [mostOwnFrames + len(stack{})]uintptr
		r := &record{weight: c.Weight, key: c.Key}
		own := r.stack.keepUsers(pcs[:runtime.Callers(skip, pcs[:])])
		if r.profiled = reserveProfileEntry(); r.profiled {
			profile().Add(r, skip+own)
		}
		token = w.list(r)
	}
	w.TellAdmitted(c, wait, func() {
		giveBack()
		w.Released(c, token, c.Weight)
	})
	return token
}

// TellAdmitted only tells the observers, and calls undo if one does not return.
// With TellReleased, it is for a limiter that keeps its own list of holders.
func (w *Watcher) TellAdmitted(c Call, wait time.Duration, undo func()) {
	if w.onAdmit == nil {
		return
	}
	reported := false
	defer func() {
		if !reported {
			undo()
		}
	}()
	w.onAdmit(c, wait)
	reported = true
}

// TellReleased only tells the observers.
func (w *Watcher) TellReleased(c Call, hold time.Duration) {
	if w.onRelease != nil {
		w.onRelease(c, hold)
	}
}

// Released reports a release, after the units are back. They are fewer than the
// call's weight if the permit has shrunk.
func (w *Watcher) Released(c Call, token, units int64) {
	admitted := time.Duration(token)
	if w.tracker != nil {
		admitted = w.tracker.takeOff(token, units)
	}
	if w.onRelease != nil {
		w.onRelease(c, max(0, clock.Now()-admitted)) // a token can be ahead of the clock
	}
}
