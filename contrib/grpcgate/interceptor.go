package grpcgate

import (
	"context"

	"google.golang.org/grpc"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

// UnaryServerInterceptor runs each unary call under a permit of g, until the
// handler returns, panics or calls [Release]. A call that gets no permit fails
// with what [Status] gives, and its handler does not run.
func UnaryServerInterceptor(g *permitgate.Gate, opts ...Option) grpc.UnaryServerInterceptor {
	return newInterceptor(fromGate(g), opts).unary
}

// StreamServerInterceptor is [UnaryServerInterceptor] for streams. A stream
// holds one permit for as long as its handler runs, whatever it carries.
func StreamServerInterceptor(g *permitgate.Gate, opts ...Option) grpc.StreamServerInterceptor {
	return newInterceptor(fromGate(g), opts).stream
}

// UnaryServerBulkheadInterceptor is like [UnaryServerInterceptor], but takes
// the permit from b under the key that keyOf returns. Derive the key from an
// authenticated identity: a client that can make up keys gets a fresh limit with
// each.
func UnaryServerBulkheadInterceptor(b *bulkhead.Bulkhead, keyOf func(context.Context, Call) string, opts ...Option) grpc.UnaryServerInterceptor {
	return newInterceptor(fromBulkhead(b, keyOf), opts).unary
}

// StreamServerBulkheadInterceptor is [UnaryServerBulkheadInterceptor] for streams.
func StreamServerBulkheadInterceptor(b *bulkhead.Bulkhead, keyOf func(context.Context, Call) string, opts ...Option) grpc.StreamServerInterceptor {
	return newInterceptor(fromBulkhead(b, keyOf), opts).stream
}

// Release gives back the permits of the call that ctx belongs to, those of every
// interceptor of this package around the handler. A long-lived stream calls it
// once its costly part is over. From then on Drain does not wait for that stream.
//
// It can be repeated, is safe from any goroutine, and does nothing for a call
// that holds no permit.
func Release(ctx context.Context) {
	if release, ok := ctx.Value(releaseKey{}).(func()); ok {
		release()
	}
}

// releaseKey finds the function that releases a call's permits, innermost first.
type releaseKey struct{}

// A limiter takes units for a call, and returns a gate's or a bulkhead's permit.
type (
	limiter  func(ctx context.Context, call Call, weight int64) (releaser, error)
	releaser interface{ Release() }
)

func fromGate(g *permitgate.Gate) limiter {
	require(g != nil, "the gate is nil")
	return func(ctx context.Context, _ Call, weight int64) (releaser, error) { return g.AcquireN(ctx, weight) }
}

func fromBulkhead(b *bulkhead.Bulkhead, keyOf func(context.Context, Call) string) limiter {
	require(b != nil, "the bulkhead is nil")
	require(keyOf != nil, "the key function is nil")
	return func(ctx context.Context, call Call, weight int64) (releaser, error) {
		return b.AcquireN(ctx, keyOf(ctx, call), weight)
	}
}

type interceptor struct {
	acquire limiter
	weigh   func(context.Context, Call) int64
	exempt  func(context.Context, Call) bool
	refuse  func(context.Context, Call, error) error
}

func newInterceptor(acquire limiter, opts []Option) *interceptor {
	i := &interceptor{
		acquire: acquire,
		weigh:   func(context.Context, Call) int64 { return 1 },
		exempt:  func(context.Context, Call) bool { return false },
		refuse:  func(context.Context, Call, error) error { return nil },
	}
	for n, opt := range opts {
		require(opt != nil, "option %d of %d is nil", n+1, len(opts))
		opt(i)
	}
	return i
}

func (i *interceptor) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	err = i.run(ctx, Call{FullMethod: info.FullMethod, Request: request}, func(ctx context.Context) (err error) {
		response, err = handler(ctx, request)
		return err
	})
	return response, err
}

func (i *interceptor) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return i.run(stream.Context(), Call{FullMethod: info.FullMethod, Stream: true}, func(ctx context.Context) error {
		return handler(server, &streamWithContext{stream, ctx})
	})
}

// run leaves the handler's error alone, even if it is some other gate's.
func (i *interceptor) run(ctx context.Context, call Call, handler func(context.Context) error) error {
	if i.exempt(ctx, call) {
		return handler(ctx)
	}
	permit, err := i.acquire(ctx, call, i.weigh(ctx, call))
	if err != nil {
		if replaced := i.refuse(ctx, call, err); replaced != nil {
			return replaced
		}
		return Status(err).Err()
	}
	defer permit.Release()
	return handler(context.WithValue(ctx, releaseKey{}, func() {
		permit.Release()
		Release(ctx)
	}))
}

type streamWithContext struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *streamWithContext) Context() context.Context { return s.ctx }
