package limitertest

import (
	"context"
	"runtime"
	"sync"

	"github.com/permitgate/permitgate"
)

type contextKey struct{}

var releases = []promise{
	{"RunReleasesOnReturnPanicAndGoexit", func(t *trial) {
		t.start(Settings{})
		for _, end := range []struct {
			now                func() error
			returned, panicked any
		}{
			{now: func() error { return nil }},
			{now: func() error { return errWork }, returned: errWork},
			{now: func() error { panic(errWork) }, panicked: errWork},
			{now: func() error { runtime.Goexit(); return errWork }},
		} {
			var active int64
			var returned any
			panicked := alone(func() {
				returned = permitgate.Run(t.Context(), t.limiter, weighing(2), func(context.Context) error {
					active = t.limiter.Levels().Active
					return end.now()
				})
			})
			if active != 2 || returned != end.returned || panicked != end.panicked {
				t.Fatalf("ran with %d units active, returned %v and panicked with %v", active, returned, panicked)
			}
			t.wantLevels(0, 0)
		}
	}},

	{"TheWorkRunsUnderTheCallersContext", func(t *trial) {
		t.start(Settings{})
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), contextKey{}, "value"))
		defer cancel()
		work, permit, err := permitgate.Acquire(ctx, t.limiter, weighing(1))
		t.wantError(err, nil)
		defer permit.Release()
		if work.Err() != nil || work.Value(contextKey{}) != "value" {
			t.Fatalf("the work's context is %v", work)
		}
		cancel()
		receive(t, work.Done())
		t.wantLevels(1, 0) // its end releases nothing
	}},

	{"APermitReleasesOnceHoweverManyTry", func(t *trial) {
		t.start(Settings{})
		t.hold(weighing(2))
		permit := t.hold(weighing(2))
		var releasers sync.WaitGroup
		for range 4 {
			releasers.Go(permit.Release)
			releasers.Go(func() { permit.Finish(errWork) })
		}
		releasers.Wait()
		t.wantLevels(2, 0)

		t.hold(weighing(2)) // these are no longer the permit's to free
		permit.Release()
		t.wantLevels(Capacity, 0)
	}},

	{"ASecondFinishOfOneGrantDoesNothing", func(t *trial) {
		t.start(Settings{})
		t.hold(weighing(2))
		grant, err := t.limiter.Enter(t.Context(), weighing(2))
		t.wantError(err, nil)
		grant.Finish(nil)
		grant.Finish(nil)
		t.wantLevels(2, 0)
	}},

	{"AGrantOutlivesItsCallAndItsGoroutine", func(t *trial) {
		t.start(Settings{})
		for _, result := range []error{nil, errWork, permitgate.ErrNoResult, context.DeadlineExceeded} {
			var grant permitgate.Grant
			var err error
			alone(func() { grant, err = t.limiter.Enter(t.Context(), weighing(3)) })
			t.wantError(err, nil)
			t.wantLevels(3, 0)
			grant.Finish(result)
			t.wantLevels(0, 0)
		}
	}},
}
