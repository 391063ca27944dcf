package bank

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Databases are the two participants. The first also keeps the decision log and
// the record of transfers, with the backlog.
type Databases [2]*pgxpool.Config

//go:embed schema.sql
var schema string

// Create sets up two empty databases, each with accounts numbered from 0.
func Create(ctx context.Context, dbs Databases, accounts, balance int64) error {
	pair := rand.Text()
	return withSessions(ctx, dbs, func(conns []*pgx.Conn) error {
		for position, conn := range conns {
			if _, err := conn.Exec(ctx, schema); err != nil {
				return fmt.Errorf("create the tables of database %d: %w", position, err)
			}
			if _, err := conn.Exec(ctx, `
				with identity as (insert into bank values ($1, $2))
				insert into accounts select generate_series(0, $3::bigint - 1), $4`,
				pair, position, accounts, balance); err != nil {
				return fmt.Errorf("open the accounts of database %d: %w", position, err)
			}
		}
		return nil
	})
}

// checkPair refuses databases that were swapped or replaced. Recovery would look
// for decisions in the wrong log, and roll back half of a committed transfer.
func checkPair(ctx context.Context, conns []*pgx.Conn) error {
	var pairs [2]string
	for i, conn := range conns {
		var position int
		if err := conn.QueryRow(ctx, `select pair, position from bank`).Scan(&pairs[i], &position); err != nil {
			return fmt.Errorf("identify database %d: %w", i, err)
		}
		if position != i || pairs[i] != pairs[0] {
			return invalidConfig("database %d (%q) was not created as database %d of this pair", i, conn.Config().Database, i)
		}
	}
	return nil
}
