package grpcgate

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/tap"

	"github.com/permitgate/permitgate"
)

// Tap returns a handle for [google.golang.org/grpc.InTapHandle]. It turns away the
// calls that s is sure to refuse, before their messages are read or decoded. It
// never waits and takes no permit, so install the interceptors too, and give it
// their options.
//
// It runs on the connection's reader, before any interceptor. So the options'
// functions must not block, and have only the call's FullMethod and metadata to go
// by. A call for which one panics is left to the interceptors. WithWeight is not
// used: a call is screened as the lightest that it could be. With WithPropagation, a call
// of a request that is under way is left to the interceptors too.
//
// Its refusals never carry a retry pushback, as a tap can set no trailer.
func Tap(s permitgate.Screener, opts ...Option) tap.ServerInHandle {
	require(!isNil(s), "the limiter is nil")
	i := configure(opts)
	return func(ctx context.Context, info *tap.Info) (context.Context, error) {
		return ctx, i.screen(ctx, s, Call{FullMethod: info.FullMethodName})
	}
}

func (i *interceptor) screen(ctx context.Context, s permitgate.Screener, call Call) error {
	// No recovery interceptor covers the reader, so a panic here would end the process.
	defer func() { _ = recover() }()
	if i.exempts(ctx, call) {
		return nil
	}
	claim := i.claim(ctx)
	if !claim.Began.IsZero() && time.Since(claim.Began) >= time.Millisecond {
		return nil // its age may earn it a place, and Screen cannot be told of that
	}
	request := i.describe(ctx, call, 1)
	request.Priority = cmp.Or(request.Priority, claim.Priority)
	if err := s.Screen(request); err != nil {
		return i.refusal(ctx, call, err)
	}
	return nil
}
