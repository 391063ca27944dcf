package grpcgate_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

type countingCodec struct {
	encoding.CodecV2
	decoded atomic.Int64
}

func (c *countingCodec) Unmarshal(data mem.BufferSlice, message any) error {
	c.decoded.Add(1)
	return c.CodecV2.Unmarshal(data, message)
}

func tapped(g *permitgate.Gate, opts ...grpcgate.Option) []grpc.ServerOption {
	return append(limited(g, opts...).options(), grpc.InTapHandle(grpcgate.Tap(g, opts...)))
}

func TestATapRefusesALargeMessageBeforeItIsDecoded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refusals atomic.Int64
		g, _ := fullGate(permitgate.WithQueueCapacity(0), counting(&refusals))
		large := &healthpb.HealthCheckRequest{Service: strings.Repeat("x", 2<<20)}
		for want, onServer := range [][]grpc.ServerOption{tapped(g), limited(g).options()} {
			codec := &countingCodec{CodecV2: encoding.GetCodecV2(proto.Name)}
			_, err := inMemory(t, unary, forbidden(t), append(onServer, grpc.ForceServerCodecV2(codec))).client.Check(t.Context(), large)
			if delay, _ := details(err); status.Code(err) != codes.ResourceExhausted || delay == 0 {
				t.Errorf("got %v with a delay of %v", err, delay)
			}
			if decoded, observed := codec.decoded.Load(), refusals.Swap(0); decoded != int64(want) || observed != 1 {
				t.Errorf("%d messages were decoded and %d refusals observed, want %d and 1", decoded, observed, want)
			}
		}
	})
}

func TestATapLetsThroughWhatMayWaitOrOutranksAWaiterOrIsExempt(t *testing.T) {
	opts := []grpcgate.Option{
		grpcgate.WithExempt(func(ctx context.Context, call grpcgate.Call) bool { return tenantOf(ctx, call) == "probe" }),
		grpcgate.WithPriority(func(ctx context.Context, call grpcgate.Call) permitgate.Priority {
			return permitgate.Priority(len(tenantOf(ctx, call)))
		}),
	}
	inBubbles(t, func(t *testing.T, m method) {
		g, holder := fullGate(permitgate.WithQueueCapacity(1))
		s := inMemory(t, m, succeed, tapped(g, opts...))
		first := s.call("a")
		untilLoad(t, g, 1, 1)
		s.call("b").want(codes.ResourceExhausted, overloaded)
		s.call("probe").want(codes.OK, "")
		pressing := s.call("urgent")
		first.want(codes.ResourceExhausted, overloaded)
		holder.Release()
		pressing.want(codes.OK, "")
		untilLoad(t, g, 0, 0)
	})
}

func TestARetryPolicyOutlastsATapsRefusal(t *testing.T) {
	inBubbles(t, func(t *testing.T, m method) {
		var refusals atomic.Int64
		g, holder := fullGate(permitgate.WithQueueCapacity(0), counting(&refusals))
		retried := inMemory(t, m, succeed, tapped(g), retrying).call("a")
		eventually(t, "a refusal", func() bool { return refusals.Load() == 1 })
		holder.Release()
		retried.want(codes.OK, "")
	})
}

func TestATapLeavesACallToTheInterceptorIfAFunctionNeedsItsMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		byService := grpcgate.WithKey(func(_ context.Context, call grpcgate.Call) string {
			return call.Request.(*healthpb.HealthCheckRequest).GetService()
		})
		inMemory(t, unary, succeed, tapped(must(permitgate.New(1)), byService)).call("a").want(codes.OK, "")
	})
}
