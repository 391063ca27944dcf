package httpgate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/httpgate"
)

// show prints the status of the answer to a GET.
func show(ctx context.Context, handler http.Handler, path string) {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
	fmt.Println(path, response.Code)
}

func ExampleLimit() {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })

	gate, err := permitgate.New(64, permitgate.WithQueueCapacity(128), permitgate.WithMaxWait(100*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	limit := httpgate.Limit(gate, httpgate.WithExempt(func(r *http.Request) bool {
		return r.URL.Path == "/healthz"
	}))
	server := &http.Server{Addr: "localhost:8080", Handler: limit(mux), ReadTimeout: 10 * time.Second}

	gate.Close() // shutting down
	show(context.Background(), server.Handler, "/orders")
	show(context.Background(), server.Handler, "/healthz")
	// Output:
	// /orders 503
	// /healthz 200
}

func tenantOf(r *http.Request) string { return r.PathValue("tenant") }

func ExampleLimit_tenants() {
	tenants, err := bulkhead.NewKeyed(8, bulkhead.WithTotal(64), bulkhead.WithMaxWait(10*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	limit := httpgate.Limit(tenants,
		httpgate.WithKey(tenantOf),
		httpgate.WithPriority(func(r *http.Request) permitgate.Priority {
			if strings.HasSuffix(r.URL.Path, "/checkout") {
				return permitgate.PriorityHigh
			}
			return permitgate.PriorityNormal
		}))

	mux := http.NewServeMux()
	mux.Handle("/{tenant}/", limit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	busy, err := tenants.TryAcquireN("acme", 8)
	if err != nil {
		log.Fatal(err)
	}
	defer busy.Release()
	show(context.Background(), mux, "/acme/report")
	show(context.Background(), mux, "/globex/checkout")
	// Output:
	// /acme/report 429
	// /globex/checkout 200
}

func sendHistory(http.ResponseWriter, *http.Request)   {}
func followUpdates(http.ResponseWriter, *http.Request) {}

func events(w http.ResponseWriter, r *http.Request) {
	sendHistory(w, r)
	httpgate.Release(r.Context())
	followUpdates(w, r)
}

func ExampleRelease() {
	gate, err := permitgate.New(64)
	if err != nil {
		log.Fatal(err)
	}
	show(context.Background(), httpgate.Limit(gate)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		events(w, r)
		fmt.Println("still running, with", gate.Active(), "units")
	})), "/events")
	// Output:
	// still running, with 0 units
	// /events 200
}

func refuseWith499(w http.ResponseWriter, r *http.Request, err error) {
	status := httpgate.Status(err)
	if errors.Is(err, context.Canceled) && r.Context().Err() != nil {
		status = 499 // the client has left, so only the log sees this
	}
	http.Error(w, http.StatusText(status), status)
}

func ExampleWithRefusal() {
	gate, err := permitgate.New(64)
	if err != nil {
		log.Fatal(err)
	}
	limit := httpgate.Limit(gate, httpgate.WithRefusal(refuseWith499), httpgate.WithRetryAfter(5*time.Second))

	ctx, hangUp := context.WithCancel(context.Background())
	hangUp()
	show(ctx, limit(http.NotFoundHandler()), "/orders")
	// Output: /orders 499
}

var badGatewayIsOverload = httpgate.WithOutcome(func(_ *http.Request, status int, result error) error {
	if status == http.StatusBadGateway {
		return permitgate.ErrOverloaded
	}
	return result
})

// A printer stands in for a limiter that tunes itself.
type printer struct{}

func (printer) Learns() bool { return true }

func (printer) Enter(context.Context, permitgate.Request) (permitgate.Grant, error) {
	return permitgate.Grant{Owner: permitgate.OwnerFunc(func(result error) { fmt.Println("learnt:", result) })}, nil
}

func ExampleWithOutcome() {
	proxy := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	show(context.Background(), httpgate.Limit(printer{}, badGatewayIsOverload)(proxy), "/orders")
	// Output:
	// learnt: permitgate: overloaded
	// /orders 502
}

func ExampleLimitTransport() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }))
	defer server.Close()

	hosts, err := bulkhead.NewKeyed(2, bulkhead.WithTotal(100))
	if err != nil {
		log.Fatal(err)
	}
	byHost := httpgate.WithKey(func(r *http.Request) string { return r.URL.Host })
	client := &http.Client{Transport: httpgate.LimitTransport(hosts, http.DefaultTransport, byHost)}

	response, err := client.Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("open:", hosts.Snapshot().Active)
	_ = response.Body.Close()
	fmt.Println("closed:", hosts.Snapshot().Active)
	// Output:
	// open: 1
	// closed: 0
}

func ExampleRefuse() {
	backend := &url.URL{Scheme: "http", Host: "localhost:8081"}
	gate, err := permitgate.New(64)
	if err != nil {
		log.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(backend)
	proxy.Transport = httpgate.LimitTransport(gate, nil)
	proxy.ErrorHandler = httpgate.Refuse

	gate.Close() // so nothing is dialled
	show(context.Background(), proxy, "/orders")
	// Output: /orders 503
}
