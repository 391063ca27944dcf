package httpgate_test

import (
	"bytes"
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

func ExampleMiddleware() {
	gate, err := permitgate.New(64, permitgate.WithQueueCapacity(128), permitgate.WithMaxWait(100*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	limit := httpgate.Middleware(gate, httpgate.WithExempt(func(r *http.Request) bool { return r.URL.Path == "/healthz" }))
	handler := limit(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }))

	gate.Close() // shutting down
	for _, path := range []string{"/orders", "/healthz"} {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
		fmt.Printf("%s %d %q\n", path, response.Code, response.Header().Get("Retry-After"))
	}
	// Output:
	// /orders 503 "1"
	// /healthz 200 ""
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
func ExampleMiddleware_readFirst() {
	intake, intakeErr := permitgate.New(256, permitgate.WithQueueCapacity(0))
	gate, gateErr := permitgate.New(64, permitgate.WithMaxWait(time.Second))
	if err := errors.Join(intakeErr, gateErr); err != nil {
		log.Fatal(err)
	}
	orders := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		order, _ := io.ReadAll(r.Body)
		fmt.Printf("%s\n", order)
	})
	handler := httpgate.Middleware(intake)(readFirst(httpgate.Middleware(gate)(orders)))

	handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader("two teas")))
	// Output: two teas
}

func ExampleBulkheadMiddleware() {
	tenants, err := bulkhead.NewKeyed(8, bulkhead.WithTotal(64))
	if err != nil {
		log.Fatal(err)
	}
	limit := httpgate.BulkheadMiddleware(tenants, func(r *http.Request) string { return r.PathValue("tenant") })
	mux := http.NewServeMux()
	mux.Handle("/{tenant}/events", limit(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println("loading history for", tenants.Partitions()[0].Key)
		httpgate.Release(r.Context())
		fmt.Println("streaming with", tenants.Snapshot().Active, "units")
	})))

	mux.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/acme/events", nil))
	// Output:
	// loading history for acme
	// streaming with 0 units
}

func ExampleTransport() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }))
	defer server.Close()
	gate, err := permitgate.New(1, permitgate.WithQueueCapacity(0))
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: httpgate.Transport(gate, nil)}

	first, err := client.Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	_, err = client.Get(server.URL) //nolint:bodyclose // it is refused, so there is no body
	fmt.Println("refused while the first is open:", errors.Is(err, permitgate.ErrOverloaded))
	fmt.Println(first.Body.Close(), gate.Active())
	// Output:
	// refused while the first is open: true
	// <nil> 0
}
