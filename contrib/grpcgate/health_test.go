package grpcgate_test

import (
	"context"
	"errors"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

func TestHealthAndReflectionTakeNoPermit(t *testing.T) {
	g := must(permitgate.New(1, permitgate.WithQueueCapacity(0)))
	picksNothing := grpcgate.WithExempt(func(context.Context, grpcgate.Call) bool { return false })
	for name, guard := range map[string]struct {
		onServer []grpc.ServerOption
		onClient []grpc.DialOption
	}{"no limiter": {}, "defaults": {tapped(g), limitedClient(g)}, "WithExempt": {tapped(g, picksNothing), limitedClient(g, picksNothing)}} {
		t.Run(name, func(t *testing.T) {
			server := grpc.NewServer(guard.onServer...)
			defer server.Stop()
			healthpb.RegisterHealthServer(server, health.NewServer())
			reflection.Register(server)
			conn, holder := connect(server, guard.onClient...), must(g.TryAcquire())
			probe := healthpb.NewHealthClient(conn)

			must(probe.Check(t.Context(), newRequest()))
			must(probe.List(t.Context(), new(healthpb.HealthListRequest)))
			for range 64 {
				must(must(probe.Watch(t.Context(), newRequest())).Recv())
			}
			for _, version := range []string{"v1", "v1alpha"} {
				stream := must(conn.NewStream(t.Context(), bidirectional, "/grpc.reflection."+version+".ServerReflection/ServerReflectionInfo"))
				list := &reflectionpb.ServerReflectionRequest{MessageRequest: new(reflectionpb.ServerReflectionRequest_ListServices)}
				if err := errors.Join(stream.SendMsg(list), stream.RecvMsg(new(reflectionpb.ServerReflectionResponse))); err != nil {
					t.Errorf("reflection %s: %v", version, err)
				}
			}
			holder.Release()
			untilLoad(t, g, 0, 0)
		})
	}
}

func TestAMadeUpMethodOfTheHealthServiceIsLimited(t *testing.T) {
	g, _ := fullGate(permitgate.WithQueueCapacity(0))
	conn := chat(t, func(grpc.ServerStream) error { return nil }, limited(g).options())
	if err := conn.Invoke(t.Context(), "/grpc.health.v1.Health/Free", request, newRequest()); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("got %v", err)
	}
}
