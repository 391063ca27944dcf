package main

import (
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/contrib/promgate"
	"github.com/permitgate/permitgate/httpgate"
)

// limits is all of the service's admission control.
type limits struct {
	tenants *bulkhead.Bulkhead
	total   *adaptive.Limiter
	both    *permitgate.Rehearsal // the two in a chain; requests go through this
	path    string
	plans   atomic.Pointer[plans]
}

func newLimits(c config, registry prometheus.Registerer) (*limits, error) {
	p, err := readPlans(c.plans)
	if err != nil {
		return nil, fmt.Errorf("-plans: %w", err)
	}
	l := &limits{path: c.plans}
	l.plans.Store(p)

	byTier := promgate.WithKeyLabel(func(tenant string) string { return string(l.plans.Load().tierName(tenant)) })
	tenantMetrics, tenantsErr := promgate.New("tenants", byTier, promgate.WithMostRefused(10))
	totalMetrics, totalErr := promgate.New("total", byTier, promgate.WithMostRefused(10))
	if err := errors.Join(tenantsErr, totalErr); err != nil {
		return nil, err
	}
	l.tenants, err = bulkhead.NewKeyed(p.Tiers[p.DefaultTier].Capacity,
		bulkhead.WithCapacityOf(func(tenant string) int64 { return l.plans.Load().tier(tenant).Capacity }),
		bulkhead.WithQueueCapacity(0), // a tenant at its own limit gets 429 at once
		bulkhead.WithMaxKeys(1000),
		bulkhead.WithObserver(tenantMetrics.Observer()))
	if err != nil {
		return nil, err
	}
	l.total, err = adaptive.New(
		adaptive.WithMaxWait(c.maxWait), // a request that waits longer for the total gets 503
		adaptive.WithFairShare(func(tenant string) int64 { return l.plans.Load().tier(tenant).Share }),
		adaptive.WithObserver(totalMetrics.Observer()))
	if err != nil {
		return nil, fmt.Errorf("-max-wait: %w", err)
	}
	l.both = permitgate.DryRun(permitgate.Chain(l.tenants, l.total))
	return l, errors.Join(l.apply(p),
		tenantMetrics.Watch(l.tenants), registry.Register(tenantMetrics),
		totalMetrics.Watch(l.total), registry.Register(totalMetrics))
}

// reload changes nothing unless the whole file is good.
func (l *limits) reload() error {
	p, err := readPlans(l.path)
	if err != nil {
		return err
	}
	return l.apply(p)
}

// apply cancels no request. Those in progress count against the new limits.
func (l *limits) apply(p *plans) error {
	l.plans.Store(p)
	err := errors.Join(l.tenants.Refresh(), l.total.SetBounds(p.minTotal(), p.Total))
	l.both.Enforce(!p.DryRun)
	return err
}

// refuseAll turns away the waiters and every newcomer, also in a dry run.
func (l *limits) refuseAll() {
	l.both.Enforce(true)
	l.tenants.Close()
	l.total.Close()
}

func (l *limits) limit(priority permitgate.Priority, next http.Handler) http.Handler {
	return httpgate.Limit(l.both,
		httpgate.WithKey(tenantOf),
		httpgate.WithPriority(func(*http.Request) permitgate.Priority { return priority }),
	)(next)
}

// tenantOf trusts a header, and requests without it share one limit. A real
// service uses an authenticated identity, or a client could make up tenants.
func tenantOf(r *http.Request) string { return r.Header.Get("X-Tenant") }
