package main

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"golang.org/x/sync/errgroup"

	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
)

// An auditor looks on as an operator would: through the server and the metrics.
type auditor struct {
	dbs     []*pgxpool.Pool
	names   []string
	metrics *sdkmetric.ManualReader

	mostPrepared, mostOutstanding int64
}

func newAuditor(ctx context.Context, dbs bank.Databases) (*auditor, error) {
	a := &auditor{metrics: sdkmetric.NewManualReader()}
	for _, db := range dbs {
		pool, err := pgxpool.NewWithConfig(ctx, db.Copy())
		if err != nil {
			a.close()
			return nil, err
		}
		a.dbs, a.names = append(a.dbs, pool), append(a.names, db.ConnConfig.Database)
	}
	return a, nil
}

func (a *auditor) close() {
	for _, db := range a.dbs {
		db.Close()
	}
}

// watch takes samples for as long as work runs.
func (a *auditor) watch(ctx context.Context, work func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	done := make(chan struct{})
	group.Go(func() error {
		defer close(done)
		return work(ctx)
	})
	group.Go(func() error {
		for {
			select {
			case <-done:
				return nil
			case <-time.After(2 * time.Millisecond):
				if err := a.sample(ctx); err != nil {
					return err
				}
			}
		}
	})
	return group.Wait()
}

func (a *auditor) sample(ctx context.Context) error {
	var prepared int64
	if err := a.dbs[0].QueryRow(ctx, `select count(*) from pg_prepared_xacts where database = any($1)`, a.names).Scan(&prepared); err != nil {
		return err
	}
	a.mostPrepared = max(a.mostPrepared, prepared)

	var collected metricdata.ResourceMetrics
	if err := a.metrics.Collect(ctx, &collected); err != nil {
		return err
	}
	gauge := collected.ScopeMetrics[0].Metrics[0].Data.(metricdata.Gauge[int64]) // the only instrument
	a.mostOutstanding = max(a.mostOutstanding, gauge.DataPoints[0].Value)
	return nil
}

// books are sums over both databases.
type books struct{ money, backlog, prepared int64 }

func (a *auditor) books(ctx context.Context) (books, error) {
	var sum books
	for _, db := range a.dbs {
		var b books
		if err := db.QueryRow(ctx, `
			select (select sum(balance) from accounts), (select count(*) from backlog),
			       (select count(*) from pg_prepared_xacts where database = current_database())`,
		).Scan(&b.money, &b.backlog, &b.prepared); err != nil {
			return books{}, err
		}
		sum = books{sum.money + b.money, sum.backlog + b.backlog, sum.prepared + b.prepared}
	}
	return sum, nil
}
