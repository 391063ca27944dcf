package bank

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
)

// A Transfer moves money between an account in each database.
type Transfer struct {
	ID       string // a transfer is applied at most once for each id
	From, To Account
	Amount   int64
}

// An Account is a number in database 0 or 1.
type Account struct {
	Database int
	Number   int64
}

var (
	// ErrRejected is a transfer that is malformed, or that a database refuses for
	// what it asks, such as more money than there is.
	ErrRejected = errors.New("transfer rejected")
	// ErrIDUsed rejects an id that was committed or put in the backlog before.
	ErrIDUsed = fmt.Errorf("%w: its id has been used", ErrRejected)
	// ErrInDoubt is a transfer that may yet be applied, in both databases or in
	// neither. It is safe to send it again with the same id.
	ErrInDoubt = errors.New("transfer in doubt")
)

// Transfer applies t in both databases or in neither. Nil means that it is
// committed, though a database that is out of reach will show it only later.
// Every error but [ErrInDoubt] means that this call has moved no money and never
// will. When the cap is reached, the error matches [permitgate.ErrOverloaded].
//
// Once both databases have prepared, ctx no longer cancels the transfer.
func (c *Coordinator) Transfer(ctx context.Context, t Transfer) error {
	return c.transfer(ctx, t, false)
}

func (c *Coordinator) transfer(ctx context.Context, t Transfer, fromBacklog bool) error {
	if err := t.validate(); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := c.budget.Admit(t.ID); err != nil {
		return err
	}
	// No deferred release: the slot is the attempt's, and may outlive this call.
	a := &attempt{transfer: t.ID, key: rand.Text()}

	// Every transfer locks its account in database 0 first, whichever way the
	// money goes, so no two can wait for each other across the databases.
	failure := c.prepare(ctx, a, 0, t, fromBacklog)
	if failure == nil {
		failure = c.prepare(ctx, a, 1, t, false)
	}
	if failure == nil {
		a.fate = inDoubt
	}

	err := c.finish(context.WithoutCancel(ctx), a)
	if a.fate == inDoubt {
		failure = fmt.Errorf("%w: %w", ErrInDoubt, err)
	}
	if err != nil {
		c.log.Warn("transfer unfinished, will retry", "transfer", t.ID, "error", err)
		c.finishInBackground(a)
	}
	return failure
}

// prepare is phase one in one database.
func (c *Coordinator) prepare(ctx context.Context, a *attempt, db int, t Transfer, fromBacklog bool) error {
	gid := c.gid(a, db)
	err := c.phaseOne[db].AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if _, err := conn.Exec(ctx, `begin`); err != nil {
			return err
		}
		if err := t.book(ctx, conn, db, fromBacklog); err != nil {
			_, _ = conn.Exec(ctx, `rollback`) // if this fails, the pool drops the connection
			return err
		}
		// The lock lasts as long as the transaction, prepared or not: see resolve.
		if _, err := conn.Exec(ctx, `select pg_advisory_xact_lock(hashtextextended($1, 0))`, gid); err != nil {
			return err
		}
		a.unresolved[db] = true // beforehand, since a PREPARE that fails may have succeeded
		return execGID(ctx, conn, `prepare transaction`, gid)
	})
	if err != nil {
		return fmt.Errorf("transfer %q in database %d: %w", t.ID, db, err)
	}
	return nil
}

// book makes one database's half of the transfer.
func (t Transfer) book(ctx context.Context, conn *pgxpool.Conn, db int, fromBacklog bool) error {
	if fromBacklog {
		// In this transaction, so that it leaves the backlog only if it commits.
		if _, err := conn.Exec(ctx, `delete from backlog where id = $1`, t.ID); err != nil {
			return err
		}
	}
	account, amount := t.To.Number, t.Amount
	if t.From.Database == db {
		account, amount = t.From.Number, -t.Amount
	}
	if _, err := conn.Exec(ctx, `insert into entries values ($1, $2, $3)`, t.ID, account, amount); err != nil {
		return classify(err)
	}
	tag, err := conn.Exec(ctx, `update accounts set balance = balance + $2 where number = $1`, account, amount)
	if err == nil && tag.RowsAffected() == 0 {
		return fmt.Errorf("%w: there is no account %d", ErrRejected, account)
	}
	return classify(err)
}

// classify marks the errors that are the transfer's own fault.
func classify(err error) error {
	switch sqlState(err) {
	case uniqueViolation:
		return ErrIDUsed
	case checkViolation, outOfRange:
		return fmt.Errorf("%w: %w", ErrRejected, err)
	}
	return err
}

func (t Transfer) validate() error {
	switch from, to := t.From.Database, t.To.Database; {
	case !isText(t.ID, maxID):
		return fmt.Errorf("%w: an id must be 1 to %d bytes of UTF-8 with no NUL, got %q", ErrRejected, maxID, t.ID)
	case t.Amount < 1:
		return fmt.Errorf("%w: the amount must be at least 1, got %d", ErrRejected, t.Amount)
	case min(from, to) != 0 || max(from, to) != 1:
		return fmt.Errorf("%w: it must be between databases 0 and 1, got %d and %d", ErrRejected, from, to)
	}
	return nil
}
