package adaptive

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/permitgate/permitgate"
)

// busyRounds is how long every call is timed, after half of the limit was last in use.
const busyRounds = 16

// learn takes a call that is about to release, and acts on what it teaches.
func (l *Limiter) learn(weight int64, took time.Duration, result error) {
	dropped := result != nil && !errors.Is(result, permitgate.ErrNoResult) && l.isOverload(result)
	cancelled, late := errors.Is(result, context.Canceled), errors.Is(result, context.DeadlineExceeded)
	if !l.mu.TryLock() {
		return // one sample is not worth a wait
	}
	defer l.mu.Unlock()

	gate := l.gate.Snapshot()
	full := gate.Available < weight // a heavy waiter beside free units holds nobody up
	s := sample{took: took, weight: weight, active: max(gate.Active, weight), full: full, dropped: dropped, late: late}
	if result == nil && l.jammed.Load() {
		l.jammed.Store(false)
	}
	if result == nil || dropped {
		l.controller.observe(s)
		l.typical.Store(time.Duration(min(l.controller.watch.typical(), math.MaxInt64/2)))
	} else if cancelled {
		l.controller.abandon(s, l.jammed.Load())
	}
	if l.controller.verdict != *l.verdict.Load() {
		l.verdict.Store(new(l.controller.verdict))
		_ = l.gate.Resize(l.controller.limit) // fails only when closed
	}

	if l.calm += s.rounds(); gate.Available <= gate.Capacity/2 {
		l.calm = 0
	}
	if busy := l.calm < busyRounds; busy != l.busy.Load() {
		l.busy.Store(busy)
	}
	if l.sizesQueue {
		l.queue.note(weight, gate, full && gate.Pending > 0, l.jammed.Load() && (dropped || cancelled))
		if waiters := l.queue.capacity(l.controller.limit); waiters != gate.QueueCapacity {
			_ = l.gate.ResizeQueue(waiters) // fails only when closed
		}
	}
}
