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
	if release, ok := ctx.Value(releaseKey{}).(func()); ok {
		release()
	}
}

// A releaser is a gate's permit or a bulkhead's.
type releaser interface{ Release() }

// releaseKey finds the function that releases a request's permits, innermost first.
type releaseKey struct{}

func holding(ctx context.Context, permit releaser) context.Context {
	return context.WithValue(ctx, releaseKey{}, func() {
		permit.Release()
		Release(ctx)
	})
}
