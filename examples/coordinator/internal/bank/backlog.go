package bank

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/permitgate/permitgate"
)

// Submit is [Coordinator.Transfer] with a degraded path. A transfer refused for
// load goes into a durable backlog, which costs one insert and waits for no
// other transfer's locks, and Submit reports it as deferred.
func (c *Coordinator) Submit(ctx context.Context, t Transfer) (deferred bool, err error) {
	if err := c.Transfer(ctx, t); !errors.Is(err, permitgate.ErrOverloaded) {
		return false, err
	}
	err = c.recordNow(ctx, t, stateDeferred, "")
	return err == nil, err
}

// Replay goes once through the backlog, oldest first, and returns how many
// transfers it committed. It stops when the cap is reached.
//
// A rejected transfer is logged, and keeps its row in the transfers table, with
// the reason. One that fails otherwise is left for the next call, and the first
// such error is returned. Several calls may run at once.
func (c *Coordinator) Replay(ctx context.Context) (replayed int, postponed error) {
	for place := int64(0); ; {
		var t Transfer
		err := c.backlog.QueryRow(ctx, `
			select place, transfer from backlog where place > $1
			order by place limit 1`, place).Scan(&place, &t)
		if errors.Is(err, pgx.ErrNoRows) {
			return replayed, postponed
		}
		if err != nil {
			return replayed, fmt.Errorf("read the backlog: %w", err)
		}

		switch err := c.Transfer(ctx, t); {
		case err == nil:
			replayed++
		case errors.Is(err, permitgate.ErrOverloaded):
			return replayed, cmp.Or(postponed, err)
		case errors.Is(err, ErrRejected):
			c.log.Error("deferred transfer rejected", "transfer", t.ID, "error", err)
		case !errors.Is(err, ErrAlreadyCommitted):
			postponed = cmp.Or(postponed, err)
		}
	}
}
