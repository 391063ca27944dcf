package grpcgate

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
)

// LimitUnary runs each unary call under a permit of l, until the handler returns,
// panics or calls [Release]. A call that gets no permit fails with what [Status]
// gives, and its handler does not run. If nothing else bounds its wait,
// [WithMaxWait] does. Health checks and reflection take no permit.
//
// The handler's context marks the start of a user's request, as [permitgate.Begin] does,
// unless the call is marked already.
//
// If l cancels a call, the client gets Unavailable in place of that cancellation,
// or of a success that the cancellation may have cut short.
func LimitUnary(l permitgate.Limiter, opts ...Option) grpc.UnaryServerInterceptor {
	return newInterceptor(l, opts).unary
}

// LimitStream is [LimitUnary] for streams. A stream holds one permit for as long
// as its handler runs, whatever it carries.
//
// If the limiter cancels a stream, its context ends and it carries no further
// message. But gRPC has no way to wake a handler that is blocked in Recv or Send.
func LimitStream(l permitgate.Limiter, opts ...Option) grpc.StreamServerInterceptor {
	return newInterceptor(l, opts).stream
}

func (i *interceptor) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
	err = i.serve(ctx, Call{FullMethod: info.FullMethod, Request: request}, func(ctx context.Context) (err error) {
		response, err = handler(ctx, request)
		return err
	})
	return response, err
}

func (i *interceptor) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	return i.serve(stream.Context(), Call{FullMethod: info.FullMethod, Stream: true}, func(ctx context.Context) error {
		return handler(server, &serverStream{stream, ctx})
	})
}

// serve leaves the handler's error alone, even if it is some other limiter's.
func (i *interceptor) serve(ctx context.Context, call Call, handler func(context.Context) error) error {
	if i.exempts(ctx, call) {
		if claim := i.claim(ctx); !claim.Began.IsZero() { // only so that it is passed on
			mark := new(marked)
			mark.begin(ctx, claim)
			return handler(mark)
		}
		return handler(ctx)
	}
	h, err := i.admit(ctx, call, true)
	if err != nil {
		err = i.refusal(ctx, call, err)
		i.pushBack(ctx, err)
		return err
	}
	defer h.end()
	err = handler(h)
	i.report(h, call, err, serverResult)
	// A handler takes an ended context for a client that has left, so it may well return
	// nil after half an answer. A unary one that never heeded its context did not stop early.
	mayBeCut := err == nil && (call.Stream || h.heeded.Load())
	if h.revoked.Load() && (mayBeCut || isCancellation(h.Context, err)) {
		return errRevoked
	}
	return err
}

// isCancellation reports whether err only repeats that ctx was cancelled.
func isCancellation(ctx context.Context, err error) bool {
	return err != nil && (status.Code(err) == codes.Canceled || errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx)))
}

// A serverStream runs under a context that the stream beneath it does not watch.
type serverStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s *serverStream) Context() context.Context { return s.ctx }

func (s *serverStream) SendMsg(message any) error {
	if err := s.revoked(); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}

func (s *serverStream) RecvMsg(message any) error {
	if err := s.revoked(); err != nil {
		return err
	}
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return s.revoked()
}

// revoked returns an error if the limiter, and not the client, has ended the call.
func (s *serverStream) revoked() error {
	if err := s.ctx.Err(); err != nil && s.ServerStream.Context().Err() == nil {
		return status.FromContextError(err).Err()
	}
	return nil
}
