package bank

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// adoptLeftovers gives a slot to each transaction that earlier runs left
// prepared, and starts to finish it. The claim has made sure that those runs
// can no longer add to what it reads.
func (c *Coordinator) adoptLeftovers(ctx context.Context) error {
	left := make(map[string]*attempt) // by key
	for db, pool := range c.phaseTwo {
		// The view lists the whole cluster, but a transaction can be ended only
		// from its own database.
		rows, _ := pool.Query(ctx, `
			select gid, now() - prepared from pg_prepared_xacts where database = current_database()`)
		var gid string
		var age time.Duration
		if _, err := pgx.ForEachRow(rows, []any{&gid, &age}, func() error {
			if key, transfer, ours := c.parseGID(gid, db); ours {
				if left[key] == nil {
					left[key] = &attempt{transfer: transfer, key: key}
				}
				left[key].unresolved[db] = true
				c.budget.Adopt(transfer, age)
			}
			return nil
		}); err != nil {
			return fmt.Errorf("list what is prepared in database %d: %w", db, err)
		}
	}

	// A decision with nothing prepared was carried out, but not yet forgotten.
	rows, _ := c.phaseTwo[0].Query(ctx, `
		with forgotten as (delete from decisions where coordinator = $1 and attempt <> all($2))
		select attempt from decisions where coordinator = $1 and attempt = any($2)`,
		c.name, slices.AppendSeq([]string{}, maps.Keys(left))) // a nil slice would be NULL
	decided, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("read the decision log: %w", err)
	}
	for _, key := range decided {
		left[key].fate = committed
	}
	for _, a := range left {
		c.log.Info("adopted a prepared transfer", "transfer", a.transfer, "commit", a.fate == committed)
		c.finishInBackground(a)
	}
	return nil
}
