package bulkhead_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func ExampleBulkhead_Enter() {
	tenants, err := bulkhead.NewKeyed(1,
		bulkhead.WithQueueCapacity(0), // refuse a tenant at its own limit at once
		bulkhead.WithTotal(2),
		bulkhead.WithTotalMaxWait(10*time.Millisecond)) // but wait a little for the total
	if err != nil {
		log.Fatal(err)
	}
	for _, busy := range []string{"acme", "bolt"} {
		_, permit, err := permitgate.Acquire(context.Background(), tenants, permitgate.Request{Key: busy})
		if err != nil {
			log.Fatal(err)
		}
		defer permit.Release()
	}

	ctx, query := context.Background(), func(context.Context) error { return nil }
	for _, tenant := range []string{"acme", "core"} {
		err := permitgate.Run(ctx, tenants, permitgate.Request{Key: tenant}, query)
		switch {
		case errors.Is(err, permitgate.ErrKeyLimit):
			fmt.Println(tenant, "is over its own limit")
		case errors.Is(err, permitgate.ErrOverloaded):
			fmt.Println(tenant, "met a full service")
		}
	}
	// Output:
	// acme is over its own limit
	// core met a full service
}

func ExampleBulkhead_Refresh() {
	var plans atomic.Pointer[map[string]int64]
	plans.Store(&map[string]int64{"acme": 8})
	tenants, err := bulkhead.NewKeyed(2, bulkhead.WithCapacityOf(func(tenant string) int64 {
		return (*plans.Load())[tenant] // 0 means the default, 2
	}))
	if err != nil {
		log.Fatal(err)
	}
	permit, err := tenants.TryAcquireN("acme", 5)
	if err != nil {
		log.Fatal(err)
	}
	defer permit.Release()

	plans.Store(&map[string]int64{"acme": 3})
	if err := tenants.Refresh(); err != nil {
		log.Fatal(err)
	}

	acme := tenants.Partitions()[0]
	fmt.Println(acme.Key, "holds", acme.Active, "of", acme.Capacity)
	// Output: acme holds 5 of 3
}

func ExampleWithFairShare() {
	shares := map[string]int64{"acme": 3} // any other tenant has 1
	tenants, err := bulkhead.NewKeyed(24,
		bulkhead.WithTotal(24),
		bulkhead.WithFairShare(func(tenant string) int64 { return shares[tenant] }),
		bulkhead.WithMaxWait(time.Second))
	if err != nil {
		log.Fatal(err)
	}
	// While nobody else asks, even the smallest share may have everything.
	fmt.Println(tenants.DoN(context.Background(), "bolt", 24, func(context.Context) error { return nil }))
	// Output: <nil>
}

const largestPage = 8 << 20 // bytes

type crawler struct {
	hosts  *bulkhead.Bulkhead // connections
	memory *permitgate.Gate   // bytes
}

func (c *crawler) visit(ctx context.Context, url string, parse func(page []byte)) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	return c.hosts.Do(ctx, request.URL.Host, func(ctx context.Context) error {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		size := response.ContentLength
		if size < 0 || size > largestPage {
			size = largestPage // and the rest is cut off
		}
		return c.memory.DoN(ctx, max(1, size), func(context.Context) error {
			page, err := io.ReadAll(io.LimitReader(response.Body, size))
			if err == nil {
				parse(page)
			}
			return err
		})
	})
}

// A crawler has a limit for each host, and a budget for the pages in memory.
func Example_crawler() {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Repeat("a", 1000))
	}))
	defer site.Close()

	hosts, hostsErr := bulkhead.NewKeyed(2, bulkhead.WithTotal(100), bulkhead.WithQueueCapacity(permitgate.Unbounded))
	memory, memoryErr := permitgate.New(64 << 20)
	if err := errors.Join(hostsErr, memoryErr); err != nil {
		log.Fatal(err)
	}

	c := crawler{hosts, memory}
	var read atomic.Int64
	var visits sync.WaitGroup
	for page := range 20 {
		visits.Go(func() {
			if err := c.visit(context.Background(), fmt.Sprint(site.URL, "/", page), func(page []byte) { read.Add(int64(len(page))) }); err != nil {
				log.Print(err)
			}
		})
	}
	visits.Wait()
	fmt.Println(read.Load(), "bytes")
	// Output: 20000 bytes
}
