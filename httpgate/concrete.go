package httpgate

import (
	"context"
	"net/http"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

// Middleware is [Limit] for a gate; prefer that in new code. It differs in that
// an RPC client gets the status text too, and that a function given to [WithRefusal]
// finds the request's body untouched, and "Connection: close" set for every HTTP/1
// request that has one.
func Middleware(g *permitgate.Gate, opts ...Option) func(http.Handler) http.Handler {
	c := newConfig(opts)
	c.concrete = true
	return c.middleware(fromGate(g))
}

// BulkheadMiddleware is like [Middleware], but takes the permit from b under the
// key that keyOf returns. Prefer [Limit] with [WithKey] in new code: this one
// answers 503 at a key's own limit too, and has no priorities.
func BulkheadMiddleware(b *bulkhead.Bulkhead, keyOf func(*http.Request) string, opts ...Option) func(http.Handler) http.Handler {
	require(keyOf != nil, "the key function is nil")
	c := newConfig(opts)
	require(c.keyOf == nil && c.priorityOf == nil, "WithKey and WithPriority need Limit, not BulkheadMiddleware")
	c.keyOf, c.concrete = keyOf, true
	return c.middleware(fromBulkhead(b))
}

// Transport is [LimitTransport] for a gate; prefer that in new code.
func Transport(g *permitgate.Gate, next http.RoundTripper, opts ...TransportOption) http.RoundTripper {
	return newConfig(opts).transport(fromGate(g), next)
}

func fromGate(g *permitgate.Gate) limiter {
	require(g != nil, "the gate is nil")
	return limiter{enter: func(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
		if r.Weight == 0 {
			_, err := g.AcquireN(ctx, 0) // refuses it, and tells the gate's observers
			return permitgate.Grant{}, err
		}
		return g.Enter(ctx, r)
	}}
}

// fromBulkhead avoids Enter, whose errors and events say more than AcquireN's.
func fromBulkhead(b *bulkhead.Bulkhead) limiter {
	require(b != nil, "the bulkhead is nil")
	return limiter{enter: func(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
		permit, err := b.AcquireN(ctx, r.Key, r.Weight)
		if err != nil {
			return permitgate.Grant{}, err
		}
		return permitgate.Grant{Owner: permitgate.OwnerFunc(func(error) { permit.Release() })}, nil
	}}
}
