package grpcgate_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

var (
	bidirectional = &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	uploading     = &grpc.StreamDesc{ClientStreams: true}
)

func newRequest() *healthpb.HealthCheckRequest { return new(healthpb.HealthCheckRequest) }

func TestARefusedCallIsNotSentAndHasBothAStatusAndTheLimitersError(t *testing.T) {
	probes := grpcgate.WithExempt(func(context.Context, grpcgate.Call) bool { return true })
	inBubbles(t, func(t *testing.T, m method) {
		g, _ := fullGate(permitgate.WithQueueCapacity(0))
		err := <-inMemory(t, m, forbidden(t), nil, limitedClient(g)...).call("a").result
		if s := status.Convert(err); s.Code() != codes.ResourceExhausted || s.Message() != overloaded || !errors.Is(err, permitgate.ErrQueueFull) || err.Error() != s.Err().Error() {
			t.Errorf("got %v", err)
		}
		inMemory(t, m, succeed, nil, limitedClient(g, probes)...).call("a").want(codes.OK, "")
	})
}

func TestOnePermitCoversTheAttemptsOfARetryPolicy(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		server, holder := fullGate(permitgate.WithQueueCapacity(0))
		p := newPupil()
		retried := inMemory(t, m, succeed, limited(server).options(), append(limitedClient(p), retrying)...).call("a")
		synctest.Wait()
		holder.Release()
		retried.want(codes.OK, "")
		p.wantResult(t, nil)
	})
}

func TestALimiterCanCancelAnOutgoingCall(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		l := newLandlord()
		running := inMemory(t, m, untilCancelled, nil, limitedClient(l)...).call("a")
		l.wantFinished(t, 0)
		l.cancel()
		running.want(codes.Canceled, "context canceled")
		l.wantFinished(t, 1)
	})
}

func TestAClientsStreamHoldsItsPermitUntilItEndsInAnyWay(t *testing.T) {
	type opened struct {
		grpc.ClientStream
		conn   *grpc.ClientConn
		cancel context.CancelFunc
	}
	receive := func(s opened) { _ = s.RecvMsg(newRequest()) }
	for name, test := range map[string]struct {
		desc      *grpc.StreamDesc
		responses int
		end       func(opened)
	}{
		"received to its end":   {bidirectional, 1, func(s opened) { receive(s); receive(s) }},
		"its lone response":     {uploading, 1, receive},
		"a second lone one":     {uploading, 2, receive},
		"only the header read":  {bidirectional, 0, func(s opened) { _, _ = s.Header() }},
		"a message it can't be": {bidirectional, 1, func(s opened) { _ = s.SendMsg("not a proto") }},
		"cancelled and dropped": {bidirectional, 1, func(s opened) { s.cancel() }},
		"its connection closed": {bidirectional, 1, func(s opened) { _ = s.conn.Close() }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				l := newLandlord()
				conn := dialInMemory(t, grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
					for range test.responses {
						_ = stream.SendMsg(request)
					}
					return nil
				})), limitedClient(l)...)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				stream := must(conn.NewStream(ctx, test.desc, "/test/Chat"))
				l.wantFinished(t, 0)
				test.end(opened{stream, conn, cancel})
				l.wantFinished(t, 1)
			})
		})
	}
}

type endedStream struct{ grpc.ClientStream }

func (endedStream) RecvMsg(any) error { return io.EOF }

func TestThePermitComesBackWhateverAnInnerInterceptorDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, denied := newPupil(), status.Error(codes.PermissionDenied, "no")
		open := func(inner func() (grpc.ClientStream, error)) (grpc.ClientStream, error) {
			defer func() { _ = recover() }()
			return grpcgate.LimitStreamClient(p)(t.Context(), bidirectional, nil, "/test/Chat",
				func(context.Context, *grpc.StreamDesc, *grpc.ClientConn, string, ...grpc.CallOption) (grpc.ClientStream, error) {
					return inner()
				})
		}
		_, _ = open(func() (grpc.ClientStream, error) { return nil, denied })
		p.wantResult(t, denied)
		_, _ = open(func() (grpc.ClientStream, error) { panic("bug") })
		p.wantResult(t, permitgate.ErrNoResult)
		_ = must(open(func() (grpc.ClientStream, error) { return endedStream{}, nil })).RecvMsg(nil)
		p.wantResult(t, nil)
	})
}

// SendMsg gives io.EOF on a stream that the server has ended, and leaves the status to RecvMsg.
func TestARefusedStreamTeachesItsStatusAndNotTheEOFOfASend(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPupil()
		full, _ := fullGate(permitgate.WithQueueCapacity(0))
		server := grpc.NewServer(grpc.StreamInterceptor(grpcgate.LimitStream(full)),
			grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error { return nil }))
		stream := must(dialInMemory(t, server, limitedClient(p)...).NewStream(t.Context(), bidirectional, "/test/Chat"))
		synctest.Wait()
		if sent, received := stream.SendMsg(request), stream.RecvMsg(newRequest()); sent != io.EOF || status.Code(received) != codes.ResourceExhausted {
			t.Errorf("the send gave %v and the receive %v", sent, received)
		}
		p.wantResult(t, permitgate.ErrOverloaded)
	})
}
