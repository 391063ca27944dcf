package grpcgate_test

import (
	"context"
	"go/build"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

func weighing(weight int64) grpcgate.Option {
	return grpcgate.WithWeight(func(context.Context, grpcgate.Call) int64 { return weight })
}

func TestACallHoldsItsWeightUntilItsClientDisconnects(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		g := must(permitgate.New(5))
		running := serve(t, m, untilCancelled, limited(g, weighing(3))).call("a")
		untilLoad(t, g, 3, 0)
		running.abandon()
		untilLoad(t, g, 0, 0)
	})
}

func TestAQueuedCallIsServedInTurn(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		g, holder := fullGate()
		queued := serve(t, m, succeed, limited(g)).call("a")
		untilLoad(t, g, 1, 1)
		holder.Release()
		queued.want(codes.OK, "")
		untilLoad(t, g, 0, 0)
	})
}

func TestTheHandlerNeverRunsForAClientThatLeftTheQueue(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		g, holder := fullGate()
		queued := serve(t, m, forbidden(t), limited(g)).call("a")
		untilLoad(t, g, 1, 1)
		queued.abandon()
		untilLoad(t, g, 1, 0)
		holder.Release()
		untilLoad(t, g, 0, 0)
	})
}

func TestThePermitComesBackWhenTheHandlerPanics(t *testing.T) {
	recovery := around(func(ctx context.Context, next work) (err error) {
		defer func() { err = status.Errorf(codes.Aborted, "recovered %v", recover()) }()
		return next(ctx)
	})
	forBothMethods(t, func(t *testing.T, m method) {
		g, b := must(permitgate.New(1)), must(bulkhead.NewKeyed(1))
		buggy := func(context.Context) error { panic("bug") }
		serve(t, m, buggy, recovery, limited(g), perTenant(b)).call("a").want(codes.Aborted, "recovered bug")
		untilLoad(t, g, 0, 0)
		untilTenantLoad(t, b, 0)
	})
}

func TestThePermitComesBackWhenAnInnerInterceptorFails(t *testing.T) {
	deny := around(func(context.Context, work) error { return status.Error(codes.PermissionDenied, "no") })
	forBothMethods(t, func(t *testing.T, m method) {
		g := must(permitgate.New(1))
		serve(t, m, forbidden(t), limited(g), deny).call("a").want(codes.PermissionDenied, "no")
		untilLoad(t, g, 0, 0)
	})
}

func TestANestedAcquireEndsAtItsDeadlineAndLeavesTheOuterPermitIntact(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		g := must(permitgate.New(1))
		serve(t, m, func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, time.Millisecond)
			defer cancel()
			err := g.Do(ctx, forbidden(t))
			if got := g.Active(); got != 1 {
				t.Errorf("%d units are active, want the outer permit's", got)
			}
			return grpcgate.Status(err).Err()
		}, limited(g)).call("a").want(codes.DeadlineExceeded, "context deadline exceeded")
		untilLoad(t, g, 0, 0)
	})
}

func TestAHandlersOwnErrorIsLeftAlone(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		failing := func(context.Context) error { return permitgate.ErrClosed }
		serve(t, m, failing, limited(must(permitgate.New(1)))).call("a").want(codes.Unknown, permitgate.ErrClosed.Error())
	})
}

func TestAnExemptCallNeedsNoPermit(t *testing.T) {
	probes := grpcgate.WithExempt(func(ctx context.Context, call grpcgate.Call) bool { return tenantOf(ctx, call) == "probe" })
	forBothMethods(t, func(t *testing.T, m method) {
		g, _ := fullGate()
		g.Close()
		s := serve(t, m, func(ctx context.Context) error { grpcgate.Release(ctx); return nil }, limited(g, probes))
		s.call("probe").want(codes.OK, "")
		s.call("a").want(codes.Unavailable, permitgate.ErrClosed.Error())
		untilLoad(t, g, 1, 0)
	})
}

func TestOptionsAreToldWhichCallItIs(t *testing.T) {
	describe := grpcgate.WithRefusal(func(_ context.Context, call grpcgate.Call, _ error) error {
		message, _ := call.Request.(*healthpb.HealthCheckRequest)
		return status.Errorf(codes.Aborted, "%s %v %q", call.FullMethod, call.Stream, message.GetService())
	})
	refusing := limited(must(permitgate.New(1)), weighing(2), describe)
	serve(t, unary, forbidden(t), refusing).call("a").want(codes.Aborted, `/shop.Orders/Check false "orders"`)
	serve(t, streaming, forbidden(t), refusing).call("a").want(codes.Aborted, `/shop.Orders/Watch true ""`)
}

func TestABusyTenantLeavesTheOthersServed(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		b := must(bulkhead.NewKeyed(1, bulkhead.WithQueueCapacity(0), bulkhead.WithMaxKeys(2)))
		s := serve(t, m, untilCancelled, perTenant(b))
		noisy := s.call("noisy")
		untilTenantLoad(t, b, 1)
		s.call("noisy").want(codes.ResourceExhausted, permitgate.ErrKeyLimit.Error())
		quiet := s.call("quiet")
		untilTenantLoad(t, b, 2)
		s.call("one key too many").want(codes.ResourceExhausted, overloaded)
		noisy.abandon()
		quiet.abandon()
		untilTenantLoad(t, b, 0)
	})
}

func TestReleaseFreesEveryEnclosingInterceptorOnce(t *testing.T) {
	forBothMethods(t, func(t *testing.T, m method) {
		g, b := must(permitgate.New(2)), must(bulkhead.NewKeyed(1))
		must(g.TryAcquire()) // a second release would free this unit
		released := make(chan struct{}, 2)
		s := serve(t, m, func(ctx context.Context) error {
			grpcgate.Release(ctx)
			grpcgate.Release(ctx)
			released <- struct{}{}
			return untilCancelled(ctx)
		}, limited(g), perTenant(b))

		first, second := s.call("a"), s.call("a")
		eventually(t, "both calls running at once", func() bool { return len(released) == 2 })
		untilTenantLoad(t, b, 0)
		first.abandon()
		second.abandon()
		s.server.Stop() // waits for the handlers
		untilLoad(t, g, 1, 0)
	})
}

// This module can be built against a newer root, whose internals may have changed.
func TestOnlyTheRootsPublicPackagesAreImported(t *testing.T) {
	for _, path := range must(build.ImportDir(".", 0)).Imports {
		if strings.Contains(path, "/internal/") {
			t.Errorf("%s is imported", path)
		}
	}
}
