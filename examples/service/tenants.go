package main

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/promgate"
	"github.com/permitgate/permitgate/httpgate"
)

// tenants is all of the service's admission control.
type tenants struct {
	*bulkhead.Bulkhead
	metrics *promgate.Collector
	path    string
	plans   atomic.Pointer[plans]
}

func newTenants(c config) (*tenants, error) {
	p, err := readPlans(c.plans)
	if err != nil {
		return nil, fmt.Errorf("-plans: %w", err)
	}
	t := &tenants{path: c.plans}
	t.plans.Store(p)

	t.metrics, err = promgate.New("tenants", promgate.WithKeyLabel(func(tenant string) string { return t.plans.Load().tierName(tenant) }))
	if err != nil {
		return nil, err
	}
	t.Bulkhead, err = bulkhead.NewKeyed(p.Tiers[p.DefaultTier].Capacity,
		bulkhead.WithCapacityOf(func(tenant string) int64 { return t.plans.Load().tier(tenant).Capacity }),
		bulkhead.WithQueueCapacity(0), // a tenant at its own limit gets 429 at once
		bulkhead.WithTotal(p.Total),
		bulkhead.WithTotalMaxWait(c.maxWait), // and the others 503, after a wait
		bulkhead.WithFairShare(func(tenant string) int64 { return t.plans.Load().tier(tenant).Share }),
		bulkhead.WithMaxKeys(1000),
		bulkhead.WithObserver(t.metrics.Observer()))
	if err != nil {
		return nil, fmt.Errorf("-max-wait: %w", err)
	}
	return t, t.metrics.Watch(t)
}

// reload changes nothing unless the whole file is good. Requests in progress
// count against the new limits.
func (t *tenants) reload() error {
	p, err := readPlans(t.path)
	if err != nil {
		return err
	}
	t.plans.Store(p)
	return errors.Join(t.Refresh(), t.ResizeTotal(p.Total))
}

func (t *tenants) limit(priority permitgate.Priority, next http.Handler) http.Handler {
	return httpgate.Limit(t,
		httpgate.WithKey(tenantOf),
		httpgate.WithPriority(func(*http.Request) permitgate.Priority { return priority }),
	)(next)
}

// tenantOf trusts a header, and requests without it share one limit. A real
// service uses an authenticated identity, or a client could make up tenants.
func tenantOf(r *http.Request) string { return r.Header.Get("X-Tenant") }
