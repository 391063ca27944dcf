package bank

import (
	"context"
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// settings are what the protocol relies on, whatever the server's defaults.
var settings = map[string]string{
	// A decision that was acknowledged is on disk.
	"synchronous_commit": "on",
	// A transfer that waited for an account goes on with the new balance.
	"default_transaction_isolation": "read committed",
	// Neither database sees a deadlock that spans both, and a backend that waits
	// for a lock does not notice that its client has died.
	"lock_timeout": "2s",
	// A transaction ends even if the network swallows its PREPARE.
	"idle_in_transaction_session_timeout": "10s",
	// pgx needs these two to quote a transaction's id.
	"standard_conforming_strings": "on",
	"client_encoding":             "UTF8",
}

func withSettings(db *pgxpool.Config) *pgxpool.Config {
	db = db.Copy()
	maps.Copy(db.ConnConfig.RuntimeParams, settings)
	return db
}

// withSessions runs fn with a connection to each database, outside any pool.
func withSessions(ctx context.Context, dbs Databases, fn func([]*pgx.Conn) error) error {
	var conns []*pgx.Conn
	for i, db := range dbs {
		conn, err := pgx.ConnectConfig(ctx, withSettings(db).ConnConfig)
		if err != nil {
			return fmt.Errorf("database %d: %w", i, err)
		}
		defer func() { _ = conn.Close(ctx) }()
		conns = append(conns, conn)
	}
	return fn(conns)
}

// connect makes the pools. Phase two has its own, or the commit that frees a row
// would wait for a connection behind the transfers that wait for that row. So
// have deferrals and rejections, which peak when the others must not be held up.
func (c *Coordinator) connect(ctx context.Context, dbs Databases) error {
	for pool, db := range map[**pgxpool.Pool]*pgxpool.Config{
		&c.phaseOne[0]: dbs[0], &c.phaseOne[1]: dbs[1],
		&c.phaseTwo[0]: dbs[0], &c.phaseTwo[1]: dbs[1],
		&c.backlog: dbs[0],
	} {
		db = withSettings(db)
		db.AfterConnect = c.join
		var err error
		if *pool, err = pgxpool.NewWithConfig(ctx, db); err != nil {
			return err
		}
		c.pools = append(c.pools, *pool)
	}
	return nil
}
