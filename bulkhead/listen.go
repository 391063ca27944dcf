package bulkhead

import (
	"context"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
)

// Listen is like [permitgate.Gate.Listen].
func (b *Bulkhead) Listen(hear func(permitgate.CallEvent)) (stop func()) {
	return observe.Listen(b.config.Tap, hear, nil)
}

// report tells the listeners and the watcher how a call ended, and returns the token of its permit.
func (b *Bulkhead) report(ctx context.Context, p *partition, key string, route *string, r request, wait time.Duration, err error) (token int64) {
	if route == nil {
		route = new("")
	}
	if err != nil {
		observe.Refused(ctx, b.config.Tap, b.watcher, r.observed(key), observe.Refusal{Route: *route, Wait: wait, Err: err})
		return 0
	}
	if b.config.Tap.Admitted(key, *route); b.watcher == nil {
		return 0
	}
	return b.watcher.Admitted(r.observed(key), wait, func() { p.Give(r.weight) })
}
