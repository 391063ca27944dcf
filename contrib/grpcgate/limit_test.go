package grpcgate_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

var urgent = grpcgate.WithPriority(func(context.Context, grpcgate.Call) permitgate.Priority { return permitgate.PriorityHigh })

func TestTheLimiterIsAskedForTheWeightKeyAndPriority(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		p := newPupil()
		opts := []grpcgate.Option{weighing(3), urgent, grpcgate.WithKey(func(_ context.Context, call grpcgate.Call) string { return call.FullMethod[:5] })}
		inMemory(t, m, succeed, limited(p, opts...).options(), limitedClient(p, opts...)...).call("a").want(codes.OK, "")
		for range 2 {
			got := <-p.requests
			if got != (permitgate.Request{Weight: 3, Key: "/shop", Route: got.Route, Priority: permitgate.PriorityHigh}) {
				t.Errorf("got %+v", got)
			}
		}
	})
}

func TestACallsRouteIsItsMethodUnlessItIsGiven(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		p := newPupil()
		byMethod := grpcgate.WithKey(func(_ context.Context, call grpcgate.Call) string { return call.FullMethod })
		named := grpcgate.WithRoute(func(context.Context, grpcgate.Call) string { return "shop" })
		inMemory(t, m, succeed, limited(p, named).options(), limitedClient(p, byMethod)...).call("a").want(codes.OK, "")
		if client, server := <-p.requests, <-p.requests; client.Route == "" || client.Route != client.Key || server.Route != "shop" {
			t.Errorf("the client asked for %+v, and the server for %+v", client, server)
		}
	})
}

func TestAWeightOfZeroIsAMistakeForAnyLimiter(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		inMemory(t, m, forbidden(t), limited(newPupil(), weighing(0)).options()).call("a").want(codes.Internal, "permitgate: invalid weight")
	})
}

func TestEachCodeHasItsResult(t *testing.T) {
	overloaded, none, late := permitgate.ErrOverloaded, permitgate.ErrNoResult, context.DeadlineExceeded
	notFound := status.Error(codes.NotFound, "no such order")
	inBubbles(t, func(t *testing.T, m method) {
		for _, test := range []struct{ err, server, client error }{
			{nil, nil, nil},
			{notFound, notFound, notFound},
			{status.Error(codes.Unavailable, ""), overloaded, overloaded},
			{status.Error(codes.DeadlineExceeded, ""), late, late},
			{context.DeadlineExceeded, late, late},
			{grpcgate.Status(permitgate.ErrQueueFull).Err(), overloaded, overloaded},
			{grpcgate.Status(permitgate.ErrKeyLimit).Err(), none, overloaded},
			{grpcgate.Status(permitgate.ErrTooHeavy).Err(), none, none},
		} {
			server, client := newPupil(), newPupil()
			inMemory(t, m, failing(test.err), limited(server).options(), limitedClient(client)...).call("a").await()
			server.wantResult(t, test.server)
			client.wantResult(t, test.client)
		}
	})
}

func TestAMessageOverASizeLimitOrAnInnerKeysLimitIsNotOverload(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		p := newPupil()
		inMemory(t, m, succeed, []grpc.ServerOption{grpc.MaxRecvMsgSize(1)}, limitedClient(p)...).call("a").await()
		p.wantResult(t, permitgate.ErrNoResult)

		b := must(bulkhead.NewKeyed(1, bulkhead.WithQueueCapacity(0)))
		must(b.TryAcquire(""))
		inMemory(t, m, forbidden(t), nil, append(limitedClient(p), limitedClient(b)...)...).call("a").await()
		p.wantResult(t, permitgate.ErrNoResult)
	})
}

func TestATimeoutIsOverloadAndALeavingClientIsNot(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		server, client := newPupil(), newPupil()
		s := inMemory(t, m, untilCancelled, limited(server).options(), limitedClient(client)...)
		s.call("a").await()
		server.wantResult(t, context.DeadlineExceeded)
		client.wantResult(t, context.DeadlineExceeded)

		// So it looks to a server whose deadline is later by the time of flight.
		early := s.call("a")
		time.Sleep(patience - time.Millisecond)
		early.abandon()
		server.wantResult(t, context.DeadlineExceeded)
		_ = client.result(t)

		left := s.call("a")
		synctest.Wait()
		left.abandon()
		server.wantResult(t, context.Canceled)
		if got := client.result(t); status.Code(got) != codes.Canceled {
			t.Errorf("the client's limiter was told %v", got)
		}
	})
}

func TestTheOutcomeCanBeReplaced(t *testing.T) {
	aborted := grpcgate.WithOutcome(func(_ context.Context, _ grpcgate.Call, err, result error) error {
		if status.Code(err) == codes.Aborted {
			return permitgate.ErrOverloaded
		}
		return result
	})
	inBubbles(t, func(t *testing.T, m method) {
		server, client := newPupil(), newPupil()
		inMemory(t, m, failing(status.Error(codes.Aborted, "")), limited(server, aborted).options(), limitedClient(client, aborted)...).call("a").await()
		server.wantResult(t, permitgate.ErrOverloaded)
		client.wantResult(t, permitgate.ErrOverloaded)
	})
}

func TestAPanicAnywhereLeaksNothingAndSaysNothing(t *testing.T) {
	recovery := around(func(ctx context.Context, next work) (err error) {
		defer func() { err = status.Errorf(codes.Aborted, "recovered %v", recover()) }()
		return next(ctx)
	})
	inBubbles(t, func(t *testing.T, m method) {
		p := newPupil()
		run := func(w work, opts ...grpcgate.Option) {
			inMemory(t, m, w, append(recovery.options(), limited(p, opts...).options()...)).call("a").want(codes.Aborted, "recovered bug")
		}
		run(forbidden(t), grpcgate.WithWeight(func(context.Context, grpcgate.Call) int64 { panic("bug") }))
		run(forbidden(t), grpcgate.WithKey(func(context.Context, grpcgate.Call) string { panic("bug") }))
		run(forbidden(t), grpcgate.WithPriority(func(context.Context, grpcgate.Call) permitgate.Priority { panic("bug") }))
		if len(p.requests) > 0 {
			t.Error("the limiter was entered")
		}
		run(func(context.Context) error { panic("bug") })
		p.wantResult(t, permitgate.ErrNoResult)
		run(succeed, grpcgate.WithOutcome(func(context.Context, grpcgate.Call, error, error) error { panic("bug") }))
		p.wantResult(t, permitgate.ErrNoResult)
	})
}

func TestALimiterCanCancelAHandler(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		l := newLandlord()
		running := inMemory(t, m, func(ctx context.Context) error {
			<-ctx.Done()
			return status.Errorf(codes.Aborted, "%v %v", ctx.Value(leaseKey{}), context.Cause(ctx))
		}, limited(l).options()).call("a")
		l.wantFinished(t, 0)
		l.cancel()
		running.want(codes.Aborted, "lease evicted")
		l.wantFinished(t, 1)
	})
}

func TestAHandlerThatGivesUpForItsLimiterIsUnavailableAndNotCanceled(t *testing.T) {
	for _, giveUp := range []work{
		context.Context.Err,
		context.Cause,
		func(ctx context.Context) error { return status.FromContextError(ctx.Err()).Err() },
	} {
		inBubbles(t, func(t *testing.T, m method) {
			l := newLandlord()
			running := inMemory(t, m, func(ctx context.Context) error { <-ctx.Done(); return giveUp(ctx) }, limited(l).options()).call("a")
			l.cancel()
			running.want(codes.Unavailable, "permitgate: the limiter cancelled the call")
		})
	}
}

func TestAStreamThatItsLimiterCancelledCarriesNoMoreMessages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLandlord()
		errs := make(chan error, 3)
		conn := dialInMemory(t, grpc.NewServer(grpc.StreamInterceptor(grpcgate.LimitStream(l)),
			grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
				errs <- stream.RecvMsg(newRequest())
				errs <- stream.RecvMsg(newRequest())
				errs <- stream.SendMsg(serving)
				return nil
			})))
		stream := must(conn.NewStream(t.Context(), bidirectional, "/test/Chat"))
		synctest.Wait()
		l.cancel()
		if err := stream.SendMsg(request); err != nil {
			t.Fatal(err)
		}
		for range 3 {
			if err := <-errs; status.Code(err) != codes.Canceled {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestAnEarlyReleaseLeavesTheHandlerToItsClient(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		l, p := newLandlord(), newPupil()
		running := inMemory(t, m, func(ctx context.Context) error {
			grpcgate.Release(ctx)
			time.Sleep(time.Second)
			return ctx.Err()
		}, append(limited(l).options(), limited(p).options()...)).call("a")
		l.wantFinished(t, 1)
		p.wantResult(t, permitgate.ErrNoResult)
		running.want(codes.OK, "")
		l.wantFinished(t, 1)
	})
}

func TestNilLimitersAndBadOptionsPanicAtOnceAndByName(t *testing.T) {
	g, none := must(permitgate.New(1)), (*permitgate.Gate)(nil)
	for _, test := range []struct {
		want  string
		build func()
	}{
		{"the limiter is nil", func() { grpcgate.LimitUnary(nil) }},
		{"the limiter is nil", func() { grpcgate.LimitStream(none) }},
		{"the limiter is nil", func() { grpcgate.LimitUnaryClient(none) }},
		{"the limiter is nil", func() { grpcgate.LimitStreamClient(nil) }},
		{"the limiter is nil", func() { grpcgate.Tap(none) }},
		{"WithKey needs a function", func() { limited(g, grpcgate.WithKey(nil)) }},
		{"WithPriority needs a function", func() { limited(g, grpcgate.WithPriority(nil)) }},
		{"WithOutcome needs a function", func() { limited(g, grpcgate.WithOutcome(nil)) }},
		{"WithRetryAfter must not be negative, got -1ns", func() { limited(g, grpcgate.WithRetryAfter(-1)) }},
		{"WithMaxWait must not be negative, got -1ns", func() { limited(g, grpcgate.WithMaxWait(-1)) }},
		{"option 1 of 1 is nil", func() { limited(g, nil) }},
		{"WithWeight needs a function", func() { limited(g, grpcgate.WithWeight(nil)) }},
		{"WithExempt needs a function", func() { limited(g, grpcgate.WithExempt(nil)) }},
		{"WithRefusal needs a function", func() { limited(g, grpcgate.WithRefusal(nil)) }},
	} {
		t.Run(test.want, func(t *testing.T) {
			defer func() {
				if err, _ := recover().(error); !errors.Is(err, permitgate.ErrInvalidConfig) || !strings.Contains(fmt.Sprint(err), test.want) {
					t.Errorf("got %v, want a panic that says so", err)
				}
			}()
			test.build()
		})
	}
}
