package httpgate_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/httpgate"
)

// show prints the status and Retry-After of the answer to a GET.
func show(ctx context.Context, handler http.Handler, path string) {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
	fmt.Printf("%s %d %q\n", path, response.Code, response.Header().Get("Retry-After"))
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
	// /orders 503 "1"
	// /healthz 200 ""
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
	// /acme/report 429 "1"
	// /globex/checkout 200 ""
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
	// /events 200 ""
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
	// Output: /orders 499 "5"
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
	// /orders 502 ""
}

func readFirst(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 64<<10))
		if err != nil {
			http.Error(w, "the body is incomplete or over 64 KiB", http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// Once a body is read, an HTTP/1 server notices if its client leaves the queue.
// The intake gate bounds the bodies in memory, queued or still arriving.
func ExampleLimit_readFirst() {
	gate, err := permitgate.New(64, permitgate.WithQueueCapacity(128))
	if err != nil {
		log.Fatal(err)
	}
	mux, limit := http.NewServeMux(), httpgate.Limit(gate)
	orders := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		order, _ := io.ReadAll(r.Body)
		fmt.Printf("%s\n", order)
	})

	intake, err := permitgate.New(256, permitgate.WithQueueCapacity(0))
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("POST /orders", httpgate.Limit(intake)(readFirst(limit(orders))))

	mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/orders", strings.NewReader("two teas")))
	// Output: two teas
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

// Queued HTTP/2 bodies cannot stall an admitted one if the connection's window has
// room for every stream's.
func ExampleLimit_http2Buffers() {
	server := &http.Server{Addr: "localhost:8080", ReadTimeout: 10 * time.Second}
	server.HTTP2 = &http.HTTP2Config{
		MaxConcurrentStreams:          32,
		MaxReceiveBufferPerStream:     64 << 10,
		MaxReceiveBufferPerConnection: 3 << 20, // more than 32 x 64 KiB
	}
}
