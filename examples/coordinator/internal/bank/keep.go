package bank

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// A pool retires its connections by age, all at once if they were made together,
// and a standby would then find the name free. So a run also keeps a session in
// each database, outside the pools, that does nothing but hold the name's lock.

// keepName starts those sessions. They last until Close.
func (c *Coordinator) keepName(ctx context.Context, dbs Databases) error {
	for i, db := range dbs {
		config := withSettings(db).ConnConfig
		conn, err := c.openKeeper(ctx, config)
		if err != nil {
			return fmt.Errorf("hold the name in database %d: %w", i, err)
		}
		c.background.Go(func() { c.keep(conn, config) })
	}
	return nil
}

// keep replaces conn whenever it is lost.
func (c *Coordinator) keep(conn *pgx.Conn, config *pgx.ConnConfig) {
	for conn != nil {
		_, err := conn.WaitForNotification(c.lifetime) // it listens for none, so this waits for a failure
		closeSession(conn)
		conn = c.reopenKeeper(config, err)
	}
}

// reopenKeeper tries each second. It returns nil if the run ends or is superseded.
func (c *Coordinator) reopenKeeper(config *pgx.ConnConfig, err error) (conn *pgx.Conn) {
	for conn == nil && c.lifetime.Err() == nil {
		c.log.Warn("no session holds the name", "database", config.Database, "error", err)
		if errors.Is(err, ErrSuperseded) {
			return nil
		}
		select {
		case <-time.After(time.Second):
			conn, err = c.openKeeper(c.lifetime, config)
		case <-c.lifetime.Done():
		}
	}
	return conn
}

func (c *Coordinator) openKeeper(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	// It is not among the settings, since servers before version 14 would refuse it.
	_, err = conn.Exec(ctx, `select set_config(name, '0', false) from pg_settings where name = 'idle_session_timeout'`)
	if err == nil {
		err = c.join(ctx, conn)
	}
	if err != nil {
		closeSession(conn)
		return nil, err
	}
	return conn, nil
}

func closeSession(conn *pgx.Conn) {
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed in any case
}
