package bank

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// The states of an id. Only the first can be left.
const (
	stateDeferred  = "deferred"
	stateCommitted = "committed"
	stateRejected  = "rejected"
)

// A session is a pool, or a connection in a transaction.
type session interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
}

// record claims t's id for a state, if the id is new or t is in the backlog.
// Otherwise it changes nothing, and its error says what became of the id.
func (t Transfer) record(ctx context.Context, db session, state, reason string) error {
	// Every writer tries the id's lock first. The key alone would make this wait
	// for a prepared transaction that has written the row.
	tag, err := db.Exec(ctx, `
		insert into transfers as old (id, transfer, state, reason)
		select $1, $2, $3, $4 where pg_try_advisory_xact_lock(hashtextextended($1, 1))
		on conflict (id) do update set state = excluded.state, reason = excluded.reason
		where old.state = 'deferred' and old.transfer = excluded.transfer`, t.ID, t, state, reason)
	if err != nil || tag.RowsAffected() == 1 {
		return err
	}

	var earlier Transfer
	err = db.QueryRow(ctx, `select transfer, state, reason from transfers where id = $1`, t.ID).Scan(&earlier, &state, &reason)
	switch {
	case errors.Is(err, pgx.ErrNoRows), err == nil && earlier == t && state == stateDeferred:
		return fmt.Errorf("%w: another attempt holds its id", ErrInDoubt)
	case err != nil:
		return err
	case earlier != t:
		return fmt.Errorf("%w: its id belongs to another transfer", ErrRejected)
	case state == stateRejected:
		return fmt.Errorf("%w earlier: %s", ErrRejected, reason)
	default:
		return ErrAlreadyCommitted
	}
}

// recordNow records outside any transfer's transaction, so a write that fails
// may have landed, or may land yet.
func (c *Coordinator) recordNow(ctx context.Context, t Transfer, state, reason string) error {
	err := t.record(ctx, c.backlog, state, reason)
	if err == nil {
		return nil
	}
	if !errors.Is(err, ErrRejected) && !errors.Is(err, ErrAlreadyCommitted) && !errors.Is(err, ErrInDoubt) {
		err = fmt.Errorf("%w: %w", ErrInDoubt, err)
	}
	return fmt.Errorf("record transfer %q as %s: %w", t.ID, state, err)
}
