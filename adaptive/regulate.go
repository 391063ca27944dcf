package adaptive

import (
	"context"
	"runtime"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/clock"
)

// Work that only computes never has more calls in flight than there are processors.
// Its queue is in Go's scheduler, ahead of the limiter, which would see no load.
// Yielding once lets those goroutines come in and be counted.
const worthAYield = 200 * time.Microsecond

// admit gives a call that is timed the time of its admission as its token. That is
// made odd, so that it cannot be the 0 of any other call.
func (l *Limiter) admit(ctx context.Context, _ permitgate.Request, wait time.Duration) (a permitgate.Admission, err error) {
	if wait > 0 && l.tooLate(ctx, wait) {
		return a, permitgate.ErrShed
	}
	if wait > 0 || l.busy.Load() || l.chosen() {
		a.Token = int64(clock.Now()) | 1
	}
	if l.typical.Load() >= worthAYield {
		runtime.Gosched()
	}
	return a, nil
}

// tooLate reports whether the wait has cost a caller the time that its work needs.
// Its timeout would be blamed on the backend. Worse, it would free its units at
// once and leave its work running there, which defeats any limit.
func (l *Limiter) tooLate(ctx context.Context, waited time.Duration) bool {
	deadline, ok := ctx.Deadline()
	if !ok {
		return false
	}
	left := time.Until(deadline)
	return left/3 < l.typical.Load() && waited > left/8
}

// chosen picks one call in eight, which is all that a limiter times unless it is busy.
// Steps of the golden ratio fall in with no pattern of the caller's, and unlike
// random numbers they let a test repeat.
func (l *Limiter) chosen() bool { return l.dice.Add(0x9e3779b9) < 1<<32/8 }

func (l *Limiter) refuse(ctx context.Context, _ permitgate.Request, wait time.Duration, err error) {
	if gaveUp := wait > 0 && err == ctx.Err(); gaveUp {
		l.jammed.Store(true)
	}
}

func (l *Limiter) finish(r permitgate.Request, a permitgate.Admission, result error) {
	if a.Token != 0 {
		l.learn(r.Weight, clock.Now()-time.Duration(a.Token), result)
	}
}
