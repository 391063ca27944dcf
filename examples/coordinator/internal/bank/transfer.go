package bank

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/permitgate/permitgate/twopc"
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
	// ErrRejected is a transfer that will never be applied: it is malformed, its id
	// is another's, or a database refused what it asks, such as more money than
	// there is. To try again, use a new id.
	ErrRejected = errors.New("transfer rejected")
	// ErrAlreadyCommitted is a transfer that an earlier call or a replay committed.
	ErrAlreadyCommitted = errors.New("transfer already committed")
	// ErrInDoubt is a transfer that may yet be applied, in both databases or in
	// neither. Send it again to find out. It wraps its cause, which can be a
	// context's error, so test for it first.
	ErrInDoubt = errors.New("transfer in doubt")
)

// Transfer applies t in both databases or in neither, and takes it out of the
// backlog if it is there. Nil means that it is committed, though a database that
// is out of reach will show it only later.
//
// [ErrRejected], [ErrAlreadyCommitted] and [ErrInDoubt] speak for every sending
// of t. Any other error means only that this call has moved no money and never
// will. When the cap is reached, it matches [permitgate.ErrOverloaded].
//
// Once both databases have prepared, ctx no longer cancels the transfer.
func (c *Coordinator) Transfer(ctx context.Context, t Transfer) error {
	if err := cmp.Or(t.validate(), ctx.Err()); err != nil {
		return err
	}
	err := c.try(ctx, t)
	if errors.Is(err, ErrRejected) {
		// It is final only once recorded. Until then a replay, a resend or a
		// deferral that lands late can still commit t.
		return cmp.Or(c.recordNow(ctx, t, stateRejected, err.Error()), err)
	}
	return err
}

// try makes one attempt at t.
func (c *Coordinator) try(ctx context.Context, t Transfer) error {
	if err := c.budget.Admit(t.ID); errors.Is(err, twopc.ErrDuplicateID) {
		return fmt.Errorf("%w: %w", ErrInDoubt, err)
	} else if err != nil {
		return err
	}
	// No deferred release: the slot is the attempt's, and may outlive this call.
	a, finished := &attempt{transfer: t.ID, key: rand.Text()}, false
	defer func() {
		if !finished { // by an error, or by a panic in either phase
			c.finishInBackground(a)
		}
	}()

	// Every transfer locks its account in database 0 first, whichever way the
	// money goes, so no two can wait for each other across the databases.
	failure := c.prepare(ctx, a, 0, t)
	if failure == nil {
		failure = c.prepare(ctx, a, 1, t)
	}
	if failure == nil {
		a.fate = inDoubt
	}

	err := c.finish(context.WithoutCancel(ctx), a)
	if finished = err == nil; !finished {
		c.log.Warn("transfer unfinished, will retry", "transfer", t.ID, "error", err)
	}
	if a.fate == inDoubt {
		return fmt.Errorf("%w: %w", ErrInDoubt, err)
	}
	return failure
}

// prepare is phase one in one database.
func (c *Coordinator) prepare(ctx context.Context, a *attempt, db int, t Transfer) error {
	gid := c.gid(a, db)
	err := c.phaseOne[db].AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if _, err := conn.Exec(ctx, `begin`); err != nil {
			return err
		}
		if err := t.book(ctx, conn, db); err != nil {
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
func (t Transfer) book(ctx context.Context, conn *pgxpool.Conn, db int) error {
	if db == 0 {
		// In this transaction, so that the record stands only if it commits.
		if err := t.record(ctx, conn, stateCommitted, ""); err != nil {
			return err
		}
	}
	account, amount := t.To.Number, t.Amount
	if t.From.Database == db {
		account, amount = t.From.Number, -t.Amount
	}
	if _, err := conn.Exec(ctx, `insert into entries values ($1, $2, $3)`, t.ID, account, amount); err != nil {
		return err
	}
	tag, err := conn.Exec(ctx, `update accounts set balance = balance + $2 where number = $1`, account, amount)
	switch code := sqlState(err); {
	case code == checkViolation, code == outOfRange: // the transfer's own fault
		return fmt.Errorf("%w: %w", ErrRejected, err)
	case err == nil && tag.RowsAffected() == 0:
		return fmt.Errorf("%w: there is no account %d", ErrRejected, account)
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
