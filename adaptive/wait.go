package adaptive

import (
	"context"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/refusal"
)

// wait takes the units through the gate's queue.
func (l *Limiter) wait(ctx context.Context, r permitgate.Request) (waited time.Duration, err error) {
	if r.Weight < 1 {
		return 0, refusal.InvalidWeight(r.Weight) // the gate's Enter would take 0 for 1
	}
	if err := ctx.Err(); err != nil {
		return 0, err // it is no waiter that gave up
	}
	start := observe.Clock()
	if r.Weight > l.controller.least && r.Weight <= l.controller.most {
		err = l.waitHeavy(ctx, r)
	} else {
		_, err = l.gate.Enter(ctx, r)
	}
	waited = observe.Clock() - start
	if err != nil && err == ctx.Err() {
		l.jammed.Store(true)
		l.refit() // the gate may have granted the units, and taken them back
	}
	if err == nil && l.tooLate(ctx, waited) {
		l.release(r.Weight)
		err = permitgate.ErrShed
	}
	return waited, err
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
