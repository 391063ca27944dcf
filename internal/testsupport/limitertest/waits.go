package limitertest

import (
	"context"
	"time"

	"github.com/permitgate/permitgate"
)

var waits = []promise{
	{"AWaiterIsServedByARelease", func(t *trial) {
		t.start(Settings{QueueCapacity: 1})
		permit := t.hold(weighing(Capacity))
		t.wantError(t.limiter.Screen(weighing(1)), nil) // it can wait
		result := t.enqueue(t.Context(), weighing(Capacity))
		t.wantLevels(Capacity, 1)
		t.wantError(t.limiter.Screen(weighing(1)), permitgate.ErrQueueFull)
		t.refuse(t.Context(), weighing(1), permitgate.ErrQueueFull)
		permit.Release()
		t.wantError(result(), nil)
		t.wantLevels(0, 0)
	}},

	{"AWaiterWhoseContextEndsTakesNothing", func(t *trial) {
		t.start(Settings{QueueCapacity: 1})
		permit := t.hold(weighing(Capacity))
		ctx, cancel := context.WithCancelCause(t.Context())
		result := t.enqueue(ctx, weighing(1))
		cancel(errWork)
		t.wantError(result(), context.Canceled)
		t.wantLevels(Capacity, 0)
		permit.Release()
		t.wantLevels(0, 0)
	}},

	{"AMaxWaitEndsAWait", func(t *trial) {
		const maxWait = 20 * time.Millisecond
		t.start(Settings{QueueCapacity: 1, MaxWait: maxWait})
		if told := t.limiter.(interface{ MaxWait() time.Duration }).MaxWait(); told != maxWait {
			t.Fatalf("MaxWait is %v", told)
		}
		t.hold(weighing(Capacity))
		start := time.Now()
		t.refuse(t.Context(), weighing(1), permitgate.ErrWaitTimeout)
		if took := time.Since(start); took < maxWait || took > maxWait && !t.subject.RealTime {
			t.Fatalf("the wait took %v", took)
		}
	}},

	{"CloseFailsWaitersAndHoldersStillRelease", func(t *trial) {
		t.start(Settings{QueueCapacity: 1})
		permit := t.hold(weighing(Capacity))
		result := t.enqueue(t.Context(), weighing(1))
		t.subject.Close(t.limiter)
		t.wantError(result(), permitgate.ErrClosed)
		t.wantLevels(Capacity, 0)
		permit.Release()
		t.wantLevels(0, 0)
	}},
}
