package grpcgate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

// list makes one call to the server, and stops it.
func list(server *grpc.Server) *status.Status {
	defer server.Stop()
	healthpb.RegisterHealthServer(server, health.NewServer())
	_, err := healthpb.NewHealthClient(connect(server)).List(context.Background(), &healthpb.HealthListRequest{})
	return status.Convert(err)
}

func ExampleLimitUnary() {
	gate, err := permitgate.New(64, permitgate.WithQueueCapacity(128), permitgate.WithMaxWait(100*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	probes := grpcgate.WithExempt(func(_ context.Context, call grpcgate.Call) bool {
		return call.FullMethod == healthpb.Health_Check_FullMethodName
	})
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpcgate.LimitUnary(gate, probes)),
		grpc.ChainStreamInterceptor(grpcgate.LimitStream(gate, probes)),
		grpc.InTapHandle(grpcgate.Tap(gate, probes)),
	)

	gate.Close() // shutting down
	fmt.Println(list(server).Code())
	// Output: Unavailable
}

// authenticated stands in for what an earlier interceptor found out.
func authenticated(context.Context) string { return "acme" }

func ExampleWithKey() {
	tenants, err := bulkhead.NewKeyed(8, bulkhead.WithTotal(64), bulkhead.WithMaxWait(10*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	opts := []grpcgate.Option{
		grpcgate.WithKey(func(ctx context.Context, _ grpcgate.Call) string { return authenticated(ctx) }),
		grpcgate.WithPriority(func(_ context.Context, call grpcgate.Call) permitgate.Priority {
			if strings.HasPrefix(call.FullMethod, "/shop.Reports/") {
				return permitgate.PriorityLow
			}
			return permitgate.PriorityNormal
		}),
	}
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpcgate.LimitUnary(tenants, opts...)),
		grpc.ChainStreamInterceptor(grpcgate.LimitStream(tenants, opts...)),
	)

	busy, err := tenants.TryAcquireN("acme", 8)
	if err != nil {
		log.Fatal(err)
	}
	defer busy.Release()
	fmt.Println(list(server).Message())
	// Output: permitgate: overloaded: the key is at its own limit
}

func ExampleLimitUnaryClient() {
	gate, err := permitgate.New(16)
	if err != nil {
		log.Fatal(err)
	}
	conn, err := grpc.NewClient("passthrough:///localhost:50051",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(grpcgate.LimitUnaryClient(gate)),
		grpc.WithChainStreamInterceptor(grpcgate.LimitStreamClient(gate)),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = conn.Close() }()

	gate.Close() // so nothing is dialled
	_, err = healthpb.NewHealthClient(conn).Check(context.Background(), &healthpb.HealthCheckRequest{})
	fmt.Println(status.Code(err), errors.Is(err, permitgate.ErrClosed))
	// Output: Unavailable true
}

// connect serves on loopback, and returns a connection that closes when the
// server stops.
func connect(server *grpc.Server) *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		_ = server.Serve(listener)
		_ = conn.Close()
	}()
	return conn
}
