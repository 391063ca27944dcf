package limitertest_test

import (
	"context"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/telemetry"
)

func TestObserversHearWhyAnIntegrationEndedAWaitAndCallersGetTheContextsError(t *testing.T) {
	var heard error
	observer := permitgate.Observer{OnRefuse: func(e permitgate.RefuseEvent) { heard = e.Err }}
	plain, _ := permitgate.New(1)
	wrapped, _ := telemetry.Observe(plain, observer)
	gate, _ := permitgate.New(1, permitgate.WithObserver(observer))
	regulated, _ := permitgate.New(1, permitgate.WithObserver(observer), permitgate.WithRegulator(permitgate.Regulator{}))
	keyed, _ := bulkhead.NewKeyed(1, bulkhead.WithObserver(observer))
	for name, l := range map[string]permitgate.Limiter{"gate": gate, "regulated": regulated, "bulkhead": keyed, "wrapped": wrapped} {
		for cause, want := range map[error]error{
			refusal.CutShort{Err: permitgate.ErrWaitTimeout}: permitgate.ErrWaitTimeout,
			permitgate.ErrQueueFull:                          context.Canceled, // as when a sibling in an errgroup was refused
		} {
			ctx, cancel := context.WithCancelCause(t.Context())
			cancel(cause)
			if _, err := l.Enter(ctx, permitgate.Request{}); err != context.Canceled || heard != want {
				t.Errorf("%s: the caller got %v, and the observer %v; want %v", name, err, heard, want)
			}
		}
	}
}
