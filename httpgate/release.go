package httpgate

import "context"

// Release gives back the permits of the request that ctx belongs to, those of
// every middleware of this package around the handler. A long-lived handler,
// such as an event stream, calls it once its costly part is over. From then on
// Drain does not wait for that handler.
//
// It can be repeated, is safe from any goroutine, and does nothing for a request
// that holds no permit.
func Release(ctx context.Context) {
	for h := heldIn(ctx); h != nil; h = h.outer {
		h.permit.Release()
	}
}

// A releaser is a gate's permit or a bulkhead's.
type releaser interface{ Release() }

// held lists the permits of a request, from the innermost middleware outwards.
type held struct {
	permit releaser
	outer  *held
}

type heldKey struct{}

func heldIn(ctx context.Context) *held {
	h, _ := ctx.Value(heldKey{}).(*held)
	return h
}

func holding(ctx context.Context, permit releaser) context.Context {
	return context.WithValue(ctx, heldKey{}, &held{permit, heldIn(ctx)})
}
