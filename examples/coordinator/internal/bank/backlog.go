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
// load goes into a durable backlog, which costs one insert and locks no account,
// and Submit reports it as deferred.
func (c *Coordinator) Submit(ctx context.Context, t Transfer) (deferred bool, err error) {
	if err := c.Transfer(ctx, t); !errors.Is(err, permitgate.ErrOverloaded) {
		return false, err
	}
	switch _, err := c.backlog.Exec(ctx, `insert into backlog (id, transfer) values ($1, $2)`, t.ID, t); {
	case err == nil:
		return true, nil
	case sqlState(err) == uniqueViolation:
		return false, fmt.Errorf("defer transfer %q: %w", t.ID, ErrIDUsed)
	default:
		return false, fmt.Errorf("%w: defer transfer %q: %w", ErrInDoubt, t.ID, err)
	}
}

// Replay goes once through the backlog, oldest first, and returns how many
// transfers it committed. It stops when the cap is reached.
//
// A transfer leaves the backlog only by committing. A rejected one is logged,
// stays with the reason in its failure column, and is not tried again. Any other
// is left for the next call, and the first such error is returned.
func (c *Coordinator) Replay(ctx context.Context) (replayed int, postponed error) {
	for place := int64(0); ; {
		var t Transfer
		err := c.backlog.QueryRow(ctx, `
			select place, transfer from backlog where place > $1 and failure is null
			order by place limit 1`, place).Scan(&place, &t)
		if errors.Is(err, pgx.ErrNoRows) {
			return replayed, postponed
		}
		if err != nil {
			return replayed, fmt.Errorf("read the backlog: %w", err)
		}

		switch err = c.transfer(ctx, t, true); {
		case err == nil:
			replayed++
		case errors.Is(err, permitgate.ErrOverloaded):
			return replayed, cmp.Or(postponed, err)
		case errors.Is(err, ErrRejected):
			err = c.giveUp(ctx, t, err)
		}
		postponed = cmp.Or(postponed, err)
	}
}

func (c *Coordinator) giveUp(ctx context.Context, t Transfer, reason error) error {
	tag, err := c.backlog.Exec(ctx, `update backlog set failure = $2 where id = $1`, t.ID, reason.Error())
	if tag.RowsAffected() > 0 { // none if another Replay has just committed it
		c.log.Error("deferred transfer rejected", "transfer", t.ID, "error", reason)
	}
	return err
}
