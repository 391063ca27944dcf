package adaptive

import (
	"errors"
	"math"
	"time"

	"github.com/permitgate/permitgate"
)

// learn gives the controller a call that is about to release, and acts on its verdict.
func (l *Limiter) learn(weight int64, took time.Duration, result error) {
	if result != nil && (errors.Is(result, permitgate.ErrNoResult) || !l.isOverload(result)) {
		return
	}
	gate := l.gate.Snapshot()
	if !l.mu.TryLock() {
		return // one sample is not worth a wait
	}
	defer l.mu.Unlock()

	l.controller.observe(sample{
		took: took, weight: weight, active: max(gate.Active, weight),
		full: gate.Pending > 0 || gate.Available < weight, dropped: result != nil,
	})
	l.typical.Store(l.controller.typicalSuccess())
	last := l.verdict.Load()
	l.heavy.earn(weight, last.limit)
	if next := l.controller.verdict(); next != *last {
		l.verdict.Store(new(next))
		l.resize()
		if l.sizesQueue {
			_ = l.gate.ResizeQueue(queueCapacity(next)) // fails only when closed
		}
	}
}

// queueCapacity has room for a burst. Under lasting overload a long queue would
// serve nobody more, and would make everybody late.
func queueCapacity(v verdict) int {
	limit := int(min(v.limit, math.MaxInt32/8))
	if v.swamped {
		return max(limit, 4)
	}
	return max(8*limit, 256)
}
