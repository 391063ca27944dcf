package grpcgate_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/grpcgate"
)

// A pupil admits everything, learns, and keeps what it is asked and told.
type pupil struct {
	requests chan permitgate.Request
	results  chan error
}

func newPupil() pupil { return pupil{make(chan permitgate.Request, 16), make(chan error, 16)} }

func (pupil) Learns() bool { return true }

func (p pupil) Enter(_ context.Context, r permitgate.Request) (permitgate.Grant, error) {
	p.requests <- r
	return permitgate.Grant{Owner: permitgate.OwnerFunc(func(result error) { p.results <- result })}, nil
}

func (p pupil) result(t *testing.T) error {
	t.Helper()
	synctest.Wait()
	if len(p.results) != 1 {
		t.Fatalf("the limiter has %d results, want 1", len(p.results))
	}
	return <-p.results
}

func (p pupil) wantResult(t *testing.T, want error) {
	t.Helper()
	if got := p.result(t); !errors.Is(got, want) {
		t.Errorf("the limiter was told %v, want %v", got, want)
	}
}

// A landlord admits one call, under a context that ends at Finish or by cancel.
type landlord struct {
	evict    context.CancelCauseFunc
	admitted chan struct{}
	finished atomic.Int64
}

type leaseKey struct{}

func newLandlord() *landlord { return &landlord{admitted: make(chan struct{})} }

func (l *landlord) Enter(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
	ctx, l.evict = context.WithCancelCause(context.WithValue(ctx, leaseKey{}, "lease"))
	close(l.admitted)
	return permitgate.Grant{Context: ctx, Owner: permitgate.OwnerFunc(func(error) {
		l.finished.Add(1)
		l.evict(nil)
	})}, nil
}

func (l *landlord) cancel() {
	<-l.admitted
	l.evict(errors.New("evicted"))
	synctest.Wait()
}

func (l *landlord) wantFinished(t *testing.T, want int64) {
	t.Helper()
	synctest.Wait()
	if got := l.finished.Load(); got != want {
		t.Errorf("the grant was finished %d times, want %d", got, want)
	}
}

func limited(l permitgate.Limiter, opts ...grpcgate.Option) layer {
	return layer{grpcgate.LimitUnary(l, opts...), grpcgate.LimitStream(l, opts...)}
}

func (l layer) options() []grpc.ServerOption {
	return []grpc.ServerOption{grpc.ChainUnaryInterceptor(l.unary), grpc.ChainStreamInterceptor(l.stream)}
}

func limitedClient(l permitgate.Limiter, opts ...grpcgate.Option) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(grpcgate.LimitUnaryClient(l, opts...)),
		grpc.WithChainStreamInterceptor(grpcgate.LimitStreamClient(l, opts...)),
	}
}

// dialInMemory connects a real client to a real server, on a synctest bubble's clock.
func dialInMemory(t *testing.T, server *grpc.Server, opts ...grpc.DialOption) *grpc.ClientConn {
	listener := bufconn.Listen(1 << 20)
	go func() { _ = server.Serve(listener) }()
	conn := must(grpc.NewClient("passthrough:///memory", append(opts,
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }),
	)...))
	t.Cleanup(func() {
		_ = conn.Close()
		server.Stop()
	})
	return conn
}

func inMemory(t *testing.T, m method, w work, onServer []grpc.ServerOption, onClient ...grpc.DialOption) *backend {
	server := grpc.NewServer(append(onServer, grpc.WaitForHandlers(true))...)
	register(server, service{work: w})
	return &backend{t, server, newClient(dialInMemory(t, server, onClient...)), m}
}

func inBubbles(t *testing.T, test func(*testing.T, method)) {
	forBothMethods(t, func(t *testing.T, m method) { synctest.Test(t, func(t *testing.T) { test(t, m) }) })
}

func failing(err error) work { return func(context.Context) error { return err } }

// await is for a call whose error does not matter.
func (c call) await() {
	if err := <-c.result; err != nil {
		c.t.Log(err)
	}
}
