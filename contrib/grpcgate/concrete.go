package grpcgate

import (
	"context"

	"google.golang.org/grpc"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

// UnaryServerInterceptor is [LimitUnary] for a gate; prefer that in new code.
func UnaryServerInterceptor(g *permitgate.Gate, opts ...Option) grpc.UnaryServerInterceptor {
	return forGate(g, opts).unary
}

// StreamServerInterceptor is [LimitStream] for a gate; prefer that in new code.
func StreamServerInterceptor(g *permitgate.Gate, opts ...Option) grpc.StreamServerInterceptor {
	return forGate(g, opts).stream
}

// UnaryServerBulkheadInterceptor is like [UnaryServerInterceptor], but takes the
// permit from b under the key that keyOf returns. Prefer [LimitUnary] with
// [WithKey] in new code: this one does not tell a key's own limit from the total,
// and has no priorities.
func UnaryServerBulkheadInterceptor(b *bulkhead.Bulkhead, keyOf func(context.Context, Call) string, opts ...Option) grpc.UnaryServerInterceptor {
	return forBulkhead(b, keyOf, opts).unary
}

// StreamServerBulkheadInterceptor is [UnaryServerBulkheadInterceptor] for streams.
func StreamServerBulkheadInterceptor(b *bulkhead.Bulkhead, keyOf func(context.Context, Call) string, opts ...Option) grpc.StreamServerInterceptor {
	return forBulkhead(b, keyOf, opts).stream
}

func forGate(g *permitgate.Gate, opts []Option) *interceptor {
	require(g != nil, "the gate is nil")
	return newInterceptor(limiter{enter: func(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
		if r.Weight == 0 {
			_, err := g.AcquireN(ctx, 0) // refuses it, and tells the gate's observers
			return permitgate.Grant{}, err
		}
		return g.Enter(ctx, r)
	}}, opts)
}

// forBulkhead avoids Enter, whose errors and events say more than AcquireN's.
func forBulkhead(b *bulkhead.Bulkhead, keyOf func(context.Context, Call) string, opts []Option) *interceptor {
	require(b != nil, "the bulkhead is nil")
	require(keyOf != nil, "the key function is nil")
	i := newInterceptor(limiter{enter: func(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
		permit, err := b.AcquireN(ctx, r.Key, r.Weight)
		if err != nil {
			return permitgate.Grant{}, err
		}
		return permitgate.Grant{Owner: permitgate.OwnerFunc(func(error) { permit.Release() })}, nil
	}}, opts)
	require(i.keyOf == nil && i.priorityOf == nil, "WithKey and WithPriority need LimitUnary and LimitStream, not the bulkhead interceptors")
	i.keyOf = keyOf
	return i
}
