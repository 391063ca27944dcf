package observe

import (
	"context"
	"time"

	"github.com/permitgate/permitgate/internal/refusal"
)

// A Refusal is how a call failed.
type Refusal struct {
	Route  string
	Wait   time.Duration
	Err    error
	DryRun bool
}

// Refused tells a limiter's listeners and observers, either of which may be nil, that a
// call under that context failed.
func Refused(ctx context.Context, t *Tap, w *Watcher, c Call, r Refusal) {
	if !t.On() && (w == nil || w.onRefuse == nil) {
		return
	}
	r.Err, r.DryRun = refusal.Observed(ctx, r.Err), refusal.InDryRun(ctx)
	if t.On() {
		t.tell(Event{Key: c.Key, Route: r.Route, Err: r.Err, DryRun: r.DryRun})
	}
	if w != nil && w.onRefuse != nil {
		w.onRefuse(c, r)
	}
}
