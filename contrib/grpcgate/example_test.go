package grpcgate_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

func Example() {
	gate, err := permitgate.New(64, permitgate.WithQueueCapacity(128), permitgate.WithMaxWait(100*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	probes := grpcgate.WithExempt(func(_ context.Context, call grpcgate.Call) bool {
		return call.FullMethod == healthpb.Health_Check_FullMethodName
	})
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpcgate.UnaryServerInterceptor(gate, probes)),
		grpc.ChainStreamInterceptor(grpcgate.StreamServerInterceptor(gate, probes)),
	)
	defer server.Stop()
	healthpb.RegisterHealthServer(server, health.NewServer())
	client := healthpb.NewHealthClient(connect(server))

	gate.Close() // shutting down
	_, err = client.List(context.Background(), &healthpb.HealthListRequest{})
	fmt.Println("List:", status.Code(err))
	_, err = client.Check(context.Background(), &healthpb.HealthCheckRequest{})
	fmt.Println("Check:", status.Code(err))
	// Output:
	// List: Unavailable
	// Check: OK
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
