package permitgate

import (
	"context"
	"time"

	"github.com/permitgate/permitgate/internal/observe"
)

// A CallEvent tells a listener of one admission or refusal. Fields may be added, so name
// those that you set.
type CallEvent struct {
	Key, Route string
	Err        error // nil for an admission
	DryRun     bool  // as in a [RefuseEvent], and false for an admission
}

// Listen has hear told of each admission and refusal from now on, until stop is called.
// It is how package debuggate watches a gate that is already in use. For waits and
// releases, give the gate an [Observer] instead.
//
// hear runs on the caller's goroutine, so it must be quick and safe for concurrent use.
// A panic in it is logged. A gate that nobody listens to pays nothing.
func (g *Gate) Listen(hear func(CallEvent)) (stop func()) {
	return observe.Listen(g.tap, hear, g.choosePath)
}

// Listen is like [Gate.Listen], but does not hear of [Cap.Admit]. That is inlined into its
// caller, and looking for a listener would slow it by a fifth for every cap.
func (c *Cap) Listen(hear func(CallEvent)) (stop func()) { return observe.Listen(&c.tap, hear, nil) }

// choosePath lets calls take the plain path, unless somebody has to hear of them.
func (g *Gate) choosePath() {
	if g.watcher == nil && g.regulator == nil && !g.tap.On() {
		g.plainWeights.Store(g.maxWeight)
	} else {
		g.plainWeights.Store(0)
	}
}

func (g *Gate) tellRefused(ctx context.Context, r Request, wait time.Duration, err error) {
	observe.Refused(ctx, g.tap, g.watcher, r.call(), observe.Refusal{Route: r.Route, Wait: wait, Err: err})
}

// tell is for a cap that somebody listens to.
func (c *Cap) tell(ctx context.Context, r Request, err error) {
	if err == nil {
		c.tap.Admitted(r.Key, r.Route)
	} else {
		observe.Refused(ctx, &c.tap, nil, r.call(), observe.Refusal{Route: r.Route, Err: err})
	}
}
