package grpcgate_test

import (
	"context"
	"errors"
	"io"
	"path"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](made T, err error) T {
	if err != nil {
		panic(err)
	}
	return made
}

// fullGate returns a gate of one unit, and the permit for it.
func fullGate(opts ...permitgate.Option) (*permitgate.Gate, *permitgate.Permit) {
	g := must(permitgate.New(1, opts...))
	return g, must(g.TryAcquire())
}

// patience bounds a wait on a real server, so that a fault fails and does not hang.
const patience = 20 * time.Second

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	timeout, poll := time.After(patience), time.Tick(200*time.Microsecond)
	for !holds() {
		select {
		case <-poll:
		case <-timeout:
			t.Fatalf("never saw %s", what)
		}
	}
}

func untilLoad(t *testing.T, g *permitgate.Gate, active int64, pending int) {
	t.Helper()
	eventually(t, "the expected load on the gate", func() bool {
		s := g.Snapshot()
		return s.Active == active && s.Pending == pending
	})
}

func untilTenantLoad(t *testing.T, b *bulkhead.Bulkhead, active int64) {
	t.Helper()
	eventually(t, "the expected load on the bulkhead", func() bool { return b.Snapshot().Active == active })
}

// A layer is a pair of interceptors.
type layer struct {
	unary  grpc.UnaryServerInterceptor
	stream grpc.StreamServerInterceptor
}

func perTenant(b *bulkhead.Bulkhead, opts ...grpcgate.Option) layer {
	return limited(b, append(opts, grpcgate.WithKey(tenantOf))...)
}

func tenantOf(ctx context.Context, _ grpcgate.Call) string {
	return metadata.ValueFromIncomingContext(ctx, "tenant")[0]
}

// work is the body of a handler of either kind.
type work func(context.Context) error

// around makes a layer of a function. Only a unary handler gets the new context.
func around(wrap func(ctx context.Context, next work) error) layer {
	return layer{
		func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (response any, err error) {
			err = wrap(ctx, func(ctx context.Context) error { response, err = handler(ctx, request); return err })
			return response, err
		},
		func(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
			return wrap(stream.Context(), func(context.Context) error { return handler(server, stream) })
		},
	}
}

func succeed(context.Context) error { return nil }

func untilCancelled(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func forbidden(t *testing.T) work {
	return func(context.Context) error {
		t.Error("the handler ran")
		return nil
	}
}

// The tests borrow the health API, which has a unary and a streaming method. They
// serve it under another name, since the real one takes no permit.
const serviceName = "shop.Orders"

func register(server *grpc.Server, implementation healthpb.HealthServer) {
	desc := healthpb.Health_ServiceDesc
	desc.ServiceName, desc.Methods = serviceName, []grpc.MethodDesc{{
		MethodName: "Check",
		Handler: func(_ any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
			message := newRequest()
			if err := decode(message); err != nil {
				return nil, err
			}
			check := func(ctx context.Context, _ any) (any, error) { return implementation.Check(ctx, message) }
			if intercept == nil {
				return check(ctx, message)
			}
			return intercept(ctx, message, &grpc.UnaryServerInfo{FullMethod: "/" + serviceName + "/Check"}, check)
		},
	}}
	server.RegisterService(&desc, implementation)
}

// renamed sends the calls of a health client to that other name.
type renamed struct{ conn *grpc.ClientConn }

func newClient(conn *grpc.ClientConn) healthpb.HealthClient {
	return healthpb.NewHealthClient(renamed{conn})
}

func (r renamed) Invoke(ctx context.Context, method string, request, reply any, opts ...grpc.CallOption) error {
	return r.conn.Invoke(ctx, "/"+serviceName+"/"+path.Base(method), request, reply, opts...)
}

func (r renamed) NewStream(ctx context.Context, desc *grpc.StreamDesc, method string, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	return r.conn.NewStream(ctx, desc, "/"+serviceName+"/"+path.Base(method), opts...)
}

type service struct {
	healthpb.UnimplementedHealthServer
	work work
}

var serving = &healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVING}

func (s service) Check(ctx context.Context, _ *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	return serving, s.work(ctx)
}

func (s service) Watch(_ *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	if err := stream.Send(serving); err != nil {
		return err
	}
	return s.work(stream.Context())
}

// A method makes one whole call.
type method func(context.Context, healthpb.HealthClient) (*healthpb.HealthCheckResponse, error)

var request = &healthpb.HealthCheckRequest{Service: "orders"}

func unary(ctx context.Context, client healthpb.HealthClient) (*healthpb.HealthCheckResponse, error) {
	return client.Check(ctx, request)
}

func streaming(ctx context.Context, client healthpb.HealthClient) (*healthpb.HealthCheckResponse, error) {
	stream, err := client.Watch(ctx, request)
	if err != nil {
		return nil, err
	}
	response, err := stream.Recv()
	if err == nil {
		if _, err = stream.Recv(); errors.Is(err, io.EOF) {
			err = nil
		}
	}
	return response, err
}

func forBothMethods(t *testing.T, test func(*testing.T, method)) {
	t.Run("unary", func(t *testing.T) { test(t, unary) })
	t.Run("stream", func(t *testing.T) { test(t, streaming) })
}

// A backend is a real server on loopback, with a client that calls one method.
type backend struct {
	t      *testing.T
	server *grpc.Server
	client healthpb.HealthClient
	method method
}

func serve(t *testing.T, m method, w work, layers ...layer) *backend {
	opts := []grpc.ServerOption{grpc.WaitForHandlers(true)}
	for _, l := range layers {
		opts = append(opts, grpc.ChainUnaryInterceptor(l.unary), grpc.ChainStreamInterceptor(l.stream))
	}
	server := grpc.NewServer(opts...)
	register(server, service{work: w})
	t.Cleanup(server.Stop)
	return &backend{t, server, newClient(connect(server)), m}
}

// A call is under way until want returns.
type call struct {
	t      *testing.T
	leave  context.CancelFunc
	result chan error
}

func (b *backend) call(tenant string) call {
	ctx, leave := context.WithTimeout(metadata.AppendToOutgoingContext(b.t.Context(), "tenant", tenant), patience)
	c := call{b.t, leave, make(chan error, 1)}
	go func() {
		defer leave()
		response, err := b.method(ctx, b.client)
		if err == nil && response.GetStatus() != serving.Status {
			err = errors.New("the response was lost")
		}
		c.result <- err
	}()
	return c
}

func (c call) want(code codes.Code, message string) {
	c.t.Helper()
	if got := status.Convert(<-c.result); got.Code() != code || got.Message() != message {
		c.t.Errorf("got %v %q, want %v %q", got.Code(), got.Message(), code, message)
	}
}

func (c call) abandon() {
	c.t.Helper()
	c.leave()
	c.want(codes.Canceled, "context canceled")
}

// chat serves every method with the handler, on loopback.
func chat(t *testing.T, handler func(grpc.ServerStream) error, onServer []grpc.ServerOption, onClient ...grpc.DialOption) *grpc.ClientConn {
	server := grpc.NewServer(append(onServer, grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return handler(stream) }))...)
	t.Cleanup(server.Stop)
	return connect(server, onClient...)
}

func openChat(t *testing.T, conn *grpc.ClientConn) grpc.ClientStream {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return must(conn.NewStream(ctx, bidirectional, "/test/Chat"))
}

// receiveAll returns the number of messages, and the error that ended them.
func receiveAll(stream grpc.ClientStream) (messages int, err error) {
	for ; err == nil; messages++ {
		err = stream.RecvMsg(newRequest())
	}
	return messages - 1, err
}
