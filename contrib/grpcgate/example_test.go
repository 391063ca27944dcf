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

// order makes one call to the server, and stops it.
func order(server *grpc.Server) *status.Status {
	defer server.Stop()
	register(server, service{work: succeed})
	_, err := newClient(connect(server)).Check(context.Background(), request)
	return status.Convert(err)
}

func ExampleLimitUnary() {
	gate, err := permitgate.New(64, permitgate.WithQueueCapacity(128), permitgate.WithMaxWait(100*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpcgate.LimitUnary(gate)),
		grpc.ChainStreamInterceptor(grpcgate.LimitStream(gate)),
		grpc.InTapHandle(grpcgate.Tap(gate)),
	)

	healthpb.RegisterHealthServer(server, health.NewServer())
	register(server, service{work: succeed})
	defer server.Stop()
	conn := connect(server)

	gate.Close() // shutting down
	_, err = newClient(conn).Check(context.Background(), request)
	fmt.Println("an order:", status.Code(err))
	_, err = healthpb.NewHealthClient(conn).Check(context.Background(), &healthpb.HealthCheckRequest{})
	fmt.Println("a health check:", status.Code(err))
	// Output:
	// an order: Unavailable
	// a health check: OK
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
	fmt.Println(order(server).Message())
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
	err = conn.Invoke(context.Background(), "/shop.Orders/Check", request, new(healthpb.HealthCheckResponse))
	fmt.Println(status.Code(err), errors.Is(err, permitgate.ErrClosed))
	// Output: Unavailable true
}

// connect serves on loopback, and returns a connection that closes when the
// server stops.
func connect(server *grpc.Server, opts ...grpc.DialOption) *grpc.ClientConn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	conn, err := grpc.NewClient("passthrough:///"+listener.Addr().String(), append(opts, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		_ = server.Serve(listener)
		_ = conn.Close()
	}()
	return conn
}
