package grpcgate_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

const overloaded = "permitgate: overloaded"

func TestEachRefusalHasItsCodeAndAFixedMessage(t *testing.T) {
	noQueue, _ := fullGate(permitgate.WithQueueCapacity(0))
	shortWait, _ := fullGate(permitgate.WithMaxWait(time.Nanosecond))
	closed, idle := must(permitgate.New(1)), must(permitgate.New(1))
	closed.Close()
	misplaced := must(bulkhead.New(1, 1, bulkhead.WithPartitioner(func(string) int { return 7 })))

	forBothMethods(t, func(t *testing.T, m method) {
		for _, test := range []struct {
			limit   layer
			code    codes.Code
			message string
		}{
			{limited(noQueue), codes.ResourceExhausted, overloaded},
			{limited(shortWait), codes.ResourceExhausted, overloaded},
			{limited(idle, weighing(2)), codes.ResourceExhausted, "permitgate: weight exceeds capacity"},
			{perTenant(must(bulkhead.NewKeyed(1)), weighing(2)), codes.ResourceExhausted, "permitgate: weight exceeds capacity"},
			{limited(closed), codes.Unavailable, "permitgate: gate is closed"},
			{limited(idle, weighing(0)), codes.Internal, "permitgate: invalid weight"},
			{perTenant(misplaced), codes.Internal, "permitgate: admission failed"},
		} {
			serve(t, m, forbidden(t), test.limit).call("a").want(test.code, test.message)
		}
	})
}

func TestAResetIsUnavailableWhateverItsReasonWhichStaysPrivate(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		g, _ := fullGate()
		s := serve(t, m, forbidden(t), limited(g))
		for _, cause := range []error{
			context.Canceled, context.DeadlineExceeded, permitgate.ErrOverloaded, permitgate.ErrTooHeavy,
			permitgate.ErrInvalidWeight, status.Error(codes.NotFound, "upstream"),
		} {
			queued := s.call("a")
			untilLoad(t, g, 1, 1)
			if err := g.Reset(permitgate.WithReason(fmt.Errorf("secret: %w", cause))); err != nil {
				t.Fatal(err)
			}
			queued.want(codes.Unavailable, "permitgate: gate was reset")
		}
	})
}

// The server ends the context, since a client that did would make up the code itself.
func TestAContextsErrorKeepsItsCode(t *testing.T) {
	g, _ := fullGate()
	impatient := around(func(ctx context.Context, next work) error {
		ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		if tenantOf(ctx, grpcgate.Call{}) == "cancelled" {
			cancel()
		}
		return next(ctx)
	})
	s := serve(t, unary, forbidden(t), impatient, limited(g))
	s.call("late").want(codes.DeadlineExceeded, "context deadline exceeded")
	s.call("cancelled").want(codes.Canceled, "context canceled")
}

func TestTheRefusalCanBeReplacedButNotTurnedIntoSuccess(t *testing.T) {
	onlyOverload := grpcgate.WithRefusal(func(_ context.Context, _ grpcgate.Call, err error) error {
		if errors.Is(err, permitgate.ErrQueueFull) {
			return status.Error(codes.Unavailable, "try another replica")
		}
		return nil
	})
	forBothMethods(t, func(t *testing.T, m method) {
		g, _ := fullGate(permitgate.WithQueueCapacity(0))
		s := serve(t, m, forbidden(t), limited(g, onlyOverload))
		s.call("a").want(codes.Unavailable, "try another replica")
		g.Close()
		s.call("a").want(codes.Unavailable, "permitgate: gate is closed")
	})
}

func TestNoErrorIsOK(t *testing.T) {
	if got := grpcgate.Status(nil); got.Code() != codes.OK || got.Err() != nil {
		t.Errorf("got %v", got)
	}
}
