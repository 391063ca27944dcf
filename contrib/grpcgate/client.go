package grpcgate

import (
	"context"
	"errors"
	"io"
	"runtime"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
)

// LimitUnaryClient makes each unary call under a permit of l, which also covers
// the attempts of a retry policy. A call that gets no permit is not sent. Its
// error has the status that [Status] gives, and matches the limiter's.
//
// A server's refusal keeps its status, and matches [permitgate.ErrOverloaded] too.
func LimitUnaryClient(l permitgate.Limiter, opts ...Option) grpc.UnaryClientInterceptor {
	return newInterceptor(l, opts).invoke
}

// LimitStreamClient is [LimitUnaryClient] for streams. A stream holds its permit
// for as long as gRPC holds the stream: until it has been received to its end, it
// fails, its context ends or the connection is closed. A stream that is forgotten
// gives it back when it is garbage collected.
//
// Put it after any interceptor that retries, so that each attempt takes a permit.
func LimitStreamClient(l permitgate.Limiter, opts ...Option) grpc.StreamClientInterceptor {
	return newInterceptor(l, opts).open
}

func (i *interceptor) invoke(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoker grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	call := Call{FullMethod: method, Request: request}
	if i.exempts(ctx, call) {
		return invoker(i.withOrigin(ctx, permitgate.PriorityNormal), method, request, reply, conn, opts...)
	}
	h, err := i.admit(ctx, call, false)
	if err != nil {
		return statusError{i.refusal(ctx, call, err), err}
	}
	defer h.end()
	err = invoker(i.withOrigin(h.Context, h.mark.origin.Priority), method, request, reply, conn, opts...)
	i.report(h, call, err, clientResult)
	return markRefusal(err)
}

func (i *interceptor) open(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, streamer grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	call := Call{FullMethod: method, Stream: true}
	if i.exempts(ctx, call) {
		return streamer(i.withOrigin(ctx, permitgate.PriorityNormal), desc, conn, method, opts...)
	}
	h, err := i.admit(ctx, call, false)
	if err != nil {
		return nil, statusError{i.refusal(ctx, call, err), err}
	}
	s := &clientStream{hold: h, lone: !desc.ServerStreams, report: func(err error) { i.report(h, call, err, clientResult) }}
	defer func() {
		if s.ClientStream == nil { // nothing is left to hold the permit
			h.end()
		}
	}()

	// OnFinish sees the ends that no call on the stream reports: an ended context, a
	// closed connection. Asking the stream for its own context would turn retries off.
	stream, err := streamer(i.withOrigin(h.Context, h.mark.origin.Priority), desc, conn, method, append(slices.Clip(opts), grpc.OnFinish(s.report))...)
	if err != nil {
		s.report(err)
		return nil, markRefusal(err)
	}
	s.ClientStream = stream
	// gRPC keeps s.report, which therefore must not refer to s. The stream is left open,
	// as it would be with no limiter: the server may still be working on what was sent.
	s.cleanup = runtime.AddCleanup(s, func(h *hold) { h.finish(nil) }, h)
	return s, nil
}

// A clientStream sees the ends that OnFinish does not: a server that sends a second
// lone response, and a stream that an inner interceptor made up.
type clientStream struct {
	grpc.ClientStream
	hold    *hold
	lone    bool // the first response is the last
	report  func(error)
	cleanup runtime.Cleanup
}

func (s *clientStream) SendMsg(message any) error {
	err := s.ClientStream.SendMsg(message)
	if err != nil && err != io.EOF { // after EOF, RecvMsg has the status
		s.end(err)
	}
	return markRefusal(err)
}

func (s *clientStream) RecvMsg(message any) error {
	err := s.ClientStream.RecvMsg(message)
	if err == io.EOF {
		s.end(nil)
	} else if err != nil || s.lone {
		s.end(err)
	}
	return markRefusal(err)
}

func (s *clientStream) Header() (metadata.MD, error) {
	defer runtime.KeepAlive(s) // A stream that is being waited on is not forgotten.
	return s.ClientStream.Header()
}

func (s *clientStream) end(err error) {
	defer s.hold.end()
	s.cleanup.Stop()
	s.report(err)
	runtime.KeepAlive(s) // or the cleanup could win, and the limiter learn nothing
}

// markRefusal makes a server's refusal match ErrOverloaded, and leaves other errors alone.
func markRefusal(err error) error {
	if _, marked := errors.AsType[statusError](err); err != nil && err != io.EOF && !marked && isRefusal(status.Convert(err)) {
		return statusError{err, permitgate.ErrOverloaded}
	}
	return err
}

// A statusError is a refusal's status, which also matches a limiter's error.
type statusError struct{ refusal, cause error }

func (e statusError) Error() string              { return e.refusal.Error() }
func (e statusError) Unwrap() []error            { return []error{e.refusal, e.cause} }
func (e statusError) GRPCStatus() *status.Status { return status.Convert(e.refusal) }
