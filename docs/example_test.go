package docs_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/httpgate"
)

// These are the manual's snippets that combine several packages.

func tenantOf(r *http.Request) string { return r.Header.Get("X-Tenant") }

func Example_tenantsUnderATotal() {
	mux := http.NewServeMux()

	tenants, tenantsErr := bulkhead.NewKeyed(20, bulkhead.WithQueueCapacity(0))
	total, totalErr := adaptive.New()
	if err := errors.Join(tenantsErr, totalErr); err != nil {
		log.Fatal(err)
	}
	limiter := permitgate.Chain(tenants, total)
	handler := httpgate.Limit(limiter, httpgate.WithKey(tenantOf))(mux)

	mux.HandleFunc("/", func(http.ResponseWriter, *http.Request) {})
	if _, err := tenants.TryAcquireN("noisy", 20); err != nil {
		log.Fatal(err)
	}
	for _, tenant := range []string{"noisy", "quiet"} {
		request, response := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set("X-Tenant", tenant)
		handler.ServeHTTP(response, request)
		fmt.Println(tenant, response.Code)
	}
	// Output:
	// noisy 429
	// quiet 200
}

func Example_aPartOfAPool() {
	pool, poolErr := permitgate.New(30, permitgate.WithMaxWait(time.Second))
	part, partErr := permitgate.New(5, permitgate.WithMaxWait(time.Second))
	if err := errors.Join(poolErr, partErr); err != nil {
		log.Fatal(err)
	}
	reports := permitgate.Chain(part, pool) // all other work uses pool directly

	err := permitgate.Run(context.Background(), reports, permitgate.Request{}, func(context.Context) error {
		fmt.Println(part.Available(), pool.Available())
		return nil
	})
	fmt.Println(err)
	// Output:
	// 4 29
	// <nil>
}

func Example_tryingOneLimiterOfAChain() {
	tenants, tenantsErr := bulkhead.NewKeyed(1, bulkhead.WithQueueCapacity(0))
	total, totalErr := permitgate.NewCap(2)
	if err := errors.Join(tenantsErr, totalErr); err != nil {
		log.Fatal(err)
	}

	trial := permitgate.DryRun(tenants)
	limiter := permitgate.Chain(trial, total)

	for range 3 {
		_, permit, err := permitgate.Acquire(context.Background(), limiter, permitgate.Request{Key: "acme"})
		defer permit.Release()
		fmt.Println(permitgate.OutcomeOf(err))
	}
	// Output:
	// admitted
	// admitted
	// limit_exceeded
}
