package limitertest

import (
	"context"
	"sync/atomic"

	"github.com/permitgate/permitgate"
)

// A wary context counts the times that it is asked for its mark.
type wary struct {
	context.Context
	looks atomic.Int64
}

func (w *wary) Value(key any) any {
	if key == (permitgate.OriginKey{}) {
		w.looks.Add(1)
	}
	return w.Context.Value(key)
}

var origins = []promise{
	{"ACallThatFindsRoomDoesNotLookForItsMark", func(t *trial) {
		if t.subject.Observed {
			t.Skip("it has an observer, which has to hear of the priority")
		}
		t.start(Settings{QueueCapacity: 1})
		ctx := &wary{Context: permitgate.Begin(t.Context(), permitgate.PriorityHigh)}
		for range 20 {
			t.wantError(permitgate.Run(ctx, t.limiter, weighing(1), func(context.Context) error { return nil }), nil)
			_, permit, err := permitgate.Acquire(ctx, t.limiter, weighing(1))
			t.wantError(err, nil)
			permit.Release()
		}
		if looks := ctx.looks.Load(); looks != 0 {
			t.Fatalf("the calls looked %d times", looks)
		}
	}},

	{"ObserversHearThePriorityOfBeginUnlessTheCallNamesOne", func(t *trial) {
		heard := make(chan permitgate.Priority, 2)
		t.start(Settings{Observer: &permitgate.Observer{
			OnAdmit:   func(e permitgate.AdmitEvent) { heard <- e.Priority },
			OnRefuse:  func(e permitgate.RefuseEvent) { heard <- e.Priority },
			OnRelease: func(e permitgate.ReleaseEvent) { heard <- e.Priority },
		}})
		ctx := permitgate.Begin(t.Context(), 7)
		for named, want := range map[permitgate.Priority]permitgate.Priority{0: 7, -3: -3} {
			r := permitgate.Request{Weight: Capacity, Key: key, Priority: named}
			_, permit, err := permitgate.Acquire(ctx, t.limiter, r)
			t.wantError(err, nil)
			admitted := receive(t, heard)
			t.refuse(ctx, r, permitgate.ErrQueueFull)
			refused := receive(t, heard)
			permit.Release()
			if released := receive(t, heard); admitted != want || refused != want || released != want {
				t.Fatalf("heard %d, %d and %d, want %d", admitted, refused, released, want)
			}
		}
	}},
}
