package grpcgate_test

import (
	"context"
	"io"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
)

func TestAStreamThatItsLimiterCutShortDoesNotEndWithOK(t *testing.T) {
	rows := func(after3 func(context.Context)) func(grpc.ServerStream) error {
		return func(stream grpc.ServerStream) error {
			for row := 1; row <= 100 && stream.Context().Err() == nil && stream.SendMsg(request) == nil; row++ {
				if row == 3 {
					after3(stream.Context())
				}
			}
			return nil
		}
	}
	if got, err := receiveAll(openChat(t, chat(t, rows(func(context.Context) {}), nil))); got != 100 || err != io.EOF {
		t.Errorf("with no limiter, got %d rows and %v", got, err)
	}
	l := newLandlord()
	cut := rows(func(ctx context.Context) { l.evict(nil); <-ctx.Done() })
	if got, err := receiveAll(openChat(t, chat(t, cut, limited(l).options()))); got != 3 || status.Code(err) != codes.Unavailable {
		t.Errorf("got %d rows and %v, want 3 and Unavailable", got, err)
	}
}

func TestACancelledUnaryCallSucceedsOnlyIfItsHandlerCannotHaveStoppedEarly(t *testing.T) {
	l := newLandlord()
	heeding := func(ctx context.Context) error { l.evict(nil); <-ctx.Done(); return nil }
	serve(t, unary, heeding, limited(l)).call("a").want(codes.Unavailable, "permitgate: the limiter cancelled the call")

	spent := limiterFunc(func(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		return permitgate.Grant{Context: ctx}, nil
	})
	serve(t, unary, succeed, limited(spent)).call("a").want(codes.OK, "")
}
