//go:build unix

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/testsupport/postgres"
)

const (
	accounts    = 8
	connections = 64
)

// A database is a throwaway PostgreSQL with a few rows that every transaction wants.
type database struct {
	server *postgres.Server
	pool   *pgxpool.Pool // nil before the first run
}

func openDatabase() (backend, error) {
	// Connections that timed out linger for a moment, beside their replacements.
	server, err := postgres.Start("fsync=off", "max_connections=400")
	return &database{server: server}, err
}

// guard starts each run on a new table and a full pool.
func (d *database) guard(contender int) (call, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if d.pool != nil {
		d.pool.Close()
	}
	config, err := pgxpool.ParseConfig(d.server.URL)
	if err != nil {
		return nil, err
	}
	config.MaxConns = connections
	if d.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, err
	}
	if _, err := d.pool.Exec(ctx, `drop table if exists account; create table account (id int primary key, balance int)`); err != nil {
		return nil, err
	}
	if _, err := d.pool.Exec(ctx, `insert into account select generate_series(0, $1::int), 0`, accounts-1); err != nil {
		return nil, err
	}
	for range connections {
		conn, err := d.pool.Acquire(ctx)
		if err != nil {
			return nil, err
		}
		defer conn.Release()
	}

	limiter := contenders[contender].New()
	return func(ctx context.Context) error {
		err := permitgate.Run(ctx, limiter, permitgate.Request{}, d.transfer)
		if errors.Is(err, permitgate.ErrOverloaded) {
			return errMissed
		}
		return err
	}, nil
}

// transfer locks two rows, in order, and holds them through a little other work.
func (d *database) transfer(ctx context.Context) error {
	pair := rand.Perm(accounts)[:2]
	return pgx.BeginFunc(ctx, d.pool, func(tx pgx.Tx) error {
		var batch pgx.Batch
		batch.Queue(`update account set balance = balance - 1 where id = $1`, min(pair[0], pair[1]))
		batch.Queue(`update account set balance = balance + 1 where id = $1`, max(pair[0], pair[1]))
		batch.Queue(`select pg_sleep(0.002)`)
		return tx.SendBatch(ctx, &batch).Close()
	})
}

func (d *database) close() error {
	if d.pool != nil {
		d.pool.Close()
	}
	return d.server.Stop()
}
