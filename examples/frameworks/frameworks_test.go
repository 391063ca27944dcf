package frameworks

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"connectrpc.com/connect"
	"github.com/go-chi/chi/v5"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/httpgate"
)

func must[T any](made T, err error) T {
	if err != nil {
		panic(err)
	}
	return made
}

func TestChiLimitsEachTenantAndNotTheHealthCheck(t *testing.T) {
	tenants := must(bulkhead.NewKeyed(1, bulkhead.WithQueueCapacity(0)))
	must(tenants.TryAcquire("noisy"))
	ok := func(http.ResponseWriter, *http.Request) {}
	router := chiRouter(tenants, ok, ok)
	want := func(path string, status int) {
		response := httptest.NewRecorder()
		router.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		if response.Code != status {
			t.Errorf("%s got %d, want %d", path, response.Code, status)
		}
	}
	want("/noisy/orders", http.StatusTooManyRequests)
	want("/quiet/orders", http.StatusOK)
	tenants.Close()
	want("/quiet/orders", http.StatusServiceUnavailable)
	want("/healthz", http.StatusOK)
}

// A routeLog admits every request, and notes its route.
type routeLog []string

func (l *routeLog) Enter(_ context.Context, r permitgate.Request) (permitgate.Grant, error) {
	*l = append(*l, r.Route)
	return permitgate.Grant{}, nil
}

func TestChiNamesEachRouteByItsPattern(t *testing.T) {
	var routes routeLog
	router := chi.NewRouter()
	router.Route("/{tenant}", func(router chi.Router) { router.Get("/orders/{id}", func(http.ResponseWriter, *http.Request) {}) })
	for _, path := range []string{"/ann/orders/7", "/no/such/page"} {
		limitByChiRoute(&routes, router).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil))
	}
	if want := (routeLog{"/{tenant}/orders/{id}", ""}); !slices.Equal(routes, want) {
		t.Errorf("got the routes %q, want %q", routes, want)
	}
}

type text = wrapperspb.StringValue

const procedure = "/test.Echo/Echo"

var echo = connect.NewUnaryHandler(procedure, func(_ context.Context, r *connect.Request[text]) (*connect.Response[text], error) {
	return connect.NewResponse(r.Msg), nil
})

// A verdict refuses every request with its error, or admits it if there is none.
type verdict struct{ err error }

func (v verdict) Enter(context.Context, permitgate.Request) (permitgate.Grant, error) {
	return permitgate.Grant{}, v.err
}

func TestAConnectClientGetsItsCodeInEveryProtocol(t *testing.T) {
	for refusal, want := range map[error]connect.Code{
		nil:                         0,
		permitgate.ErrQueueFull:     connect.CodeUnavailable,
		permitgate.ErrKeyLimit:      connect.CodeResourceExhausted,
		permitgate.ErrTooHeavy:      connect.CodeResourceExhausted,
		permitgate.ErrInvalidWeight: connect.CodeInternal,
	} {
		server := httptest.NewUnstartedServer(limitConnect(verdict{refusal}, echo))
		server.EnableHTTP2 = true
		server.StartTLS()
		for name, opts := range map[string][]connect.ClientOption{"Connect": nil, "gRPC": {connect.WithGRPC()}, "gRPC-Web": {connect.WithGRPCWeb()}} {
			_, err := connect.NewClient[text, text](server.Client(), server.URL+procedure, opts...).CallUnary(t.Context(), connect.NewRequest(&text{Value: "hi"}))
			if (err == nil) != (refusal == nil) || err != nil && (connect.CodeOf(err) != want || !connect.IsWireError(err)) {
				t.Errorf("%s, %v: got %v, want %v", name, refusal, err, want)
			}
		}
		server.Close()
	}
}

// A pipeListener keeps a server on a bubble's clock, where no body is ever late.
type pipeListener chan net.Conn

func (pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }
func (l pipeListener) Close() error { close(l); return nil }

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func TestFiftyRefusedConnectCallsShareOneHTTP1Connection(t *testing.T) {
	full := verdict{permitgate.ErrQueueFull}
	for name, limited := range map[string]http.Handler{"default": httpgate.Limit(full)(echo), "recipe": limitConnect(full, echo)} {
		t.Run(name+"/Connect", func(t *testing.T) { wantOneConnection(t, limited) })
		t.Run(name+"/gRPC-Web", func(t *testing.T) { wantOneConnection(t, limited, connect.WithGRPCWeb()) })
	}
}

func wantOneConnection(t *testing.T, limited http.Handler, opts ...connect.ClientOption) {
	synctest.Test(t, func(t *testing.T) {
		listener, server := make(pipeListener), &http.Server{Handler: limited}
		go func() { _ = server.Serve(listener) }()
		defer func() { _ = server.Close() }()
		var dials atomic.Int64
		transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			dials.Add(1)
			near, far := net.Pipe()
			listener <- far
			return near, nil
		}}
		client := connect.NewClient[text, text](&http.Client{Transport: transport}, "http://pipe"+procedure, opts...)
		for range 50 {
			if _, err := client.CallUnary(t.Context(), connect.NewRequest(&text{Value: "hi"})); connect.CodeOf(err) != connect.CodeUnavailable {
				t.Fatal(err)
			}
			synctest.Wait()
		}
		if got := dials.Load(); got != 1 {
			t.Errorf("%d connections", got)
		}
	})
}
