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
	l.typical.Store(time.Duration(min(l.controller.watch.typical(), math.MaxInt64/2)))
	l.heavy.earn(weight, l.controller.limit)
	if l.controller.verdict != *l.verdict.Load() {
		l.verdict.Store(new(l.controller.verdict))
		l.resize()
	}
	if l.sizesQueue {
		l.queue.note(weight, gate)
		if waiters := l.queue.capacity(l.controller.limit); waiters != gate.QueueCapacity {
			_ = l.gate.ResizeQueue(waiters) // fails only when closed
		}
	}
}
