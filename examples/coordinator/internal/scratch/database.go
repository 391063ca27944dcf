package scratch

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A Database has a random name, so it cannot be one that was there before.
type Database struct {
	Config *pgxpool.Config
	server *pgx.ConnConfig
}

// CreateDatabase makes an empty database on the server at url.
func CreateDatabase(ctx context.Context, url string) (*Database, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.ConnConfig.ConnectTimeout = cmp.Or(config.ConnConfig.ConnectTimeout, 30*time.Second)
	config.MaxConns = 8 // pgx's default grows with the CPUs, and max_connections does not
	d := &Database{Config: config, server: config.ConnConfig.Copy()}
	config.ConnConfig.Database = "permitgate_scratch_" + strings.ToLower(rand.Text())
	if err := session(ctx, d.server, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `create database `+config.ConnConfig.Database)
		return err
	}); err != nil {
		return nil, fmt.Errorf("create database %s: %w", config.ConnConfig.Database, err)
	}
	return d, nil
}

// Drop removes the database, with whatever is prepared in it.
func (d *Database) Drop() error {
	name := d.Config.ConnConfig.Database
	err := session(context.Background(), d.Config.ConnConfig, rollBackAll)
	if err == nil {
		err = session(context.Background(), d.server, func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, `drop database `+name)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("drop database %s: %w", name, err)
	}
	return nil
}

// rollBackAll ends the database's other sessions first, since one may be preparing.
func rollBackAll(ctx context.Context, conn *pgx.Conn) error {
	for {
		ended, err := conn.Exec(ctx, `
			select pg_terminate_backend(pid) from pg_stat_activity
			where datname = current_database() and usename = current_user and pid <> pg_backend_pid()`)
		if err != nil {
			return err
		}
		if ended.RowsAffected() == 0 {
			break
		}
		time.Sleep(5 * time.Millisecond)
	}
	rows, _ := conn.Query(ctx, `
		select format('rollback prepared %L', gid) from pg_prepared_xacts where database = current_database()`)
	rollbacks, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return err
	}
	for _, rollback := range rollbacks {
		if _, err := conn.Exec(ctx, rollback); err != nil {
			return err
		}
	}
	return nil
}

// session lets ctx cancel the connecting only. Cancelled halfway, fn could leave
// a database behind.
func session(ctx context.Context, config *pgx.ConnConfig, fn func(context.Context, *pgx.Conn) error) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	defer func() { _ = conn.Close(ctx) }()
	return fn(ctx, conn)
}
