package bank

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// stepTimeout keeps a silent server from holding up phase two for ever.
const stepTimeout = 5 * time.Second

// finish is phase two. It releases the slot if it gets to the end, and otherwise
// can be called again.
func (c *Coordinator) finish(ctx context.Context, a *attempt) error {
	if a.fate == inDoubt {
		// A write that failed may have landed, or may land yet. Writing again
		// settles it; reading the log would not.
		if err := c.writeLog(ctx, `
			insert into decisions values ($1, $2)
			on conflict (attempt) do update set coordinator = excluded.coordinator`, a); err != nil {
			return fmt.Errorf("log the decision: %w", err)
		}
		a.fate = committed
	}
	if err := errors.Join(c.resolve(ctx, a, 0), c.resolve(ctx, a, 1)); err != nil {
		return err
	}
	if a.fate == committed {
		if err := c.writeLog(ctx, `delete from decisions where attempt = $1 and coordinator = $2`, a); err != nil {
			return fmt.Errorf("forget the decision: %w", err)
		}
	}
	c.budget.Release(a.transfer)
	return nil
}

func (c *Coordinator) writeLog(ctx context.Context, sql string, a *attempt) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	_, err := c.phaseTwo[0].Exec(ctx, sql, a.key, c.name)
	return err
}

// resolve ends the attempt in one database, or says why it may not have ended.
func (c *Coordinator) resolve(ctx context.Context, a *attempt, db int) error {
	if !a.unresolved[db] {
		return nil
	}
	gid, command := c.gid(a, db), `rollback prepared`
	if a.fate == committed {
		command = `commit prepared`
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	err := c.phaseTwo[db].AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		if err := execGID(ctx, conn, command, gid); sqlState(err) != undefinedObject {
			return err
		}
		// "Does not exist" is said both of a transaction that has ended and of one
		// whose PREPARE is still on its way. Only the second holds its lock.
		var ended bool
		err := conn.QueryRow(ctx, `select pg_try_advisory_xact_lock(hashtextextended($1, 0))`, gid).Scan(&ended)
		if err == nil && !ended {
			return errors.New("the transaction may still be preparing")
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s in database %d: %w", command, db, err)
	}
	a.unresolved[db] = false
	return nil
}

// finishInBackground takes a over, and tries until it is finished or the
// coordinator closes. The budget bounds these goroutines too.
func (c *Coordinator) finishInBackground(a *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifetime.Err() != nil {
		return
	}
	c.background.Go(func() {
		for tries := 0; pause(c.lifetime, tries); tries++ {
			err := c.finish(c.lifetime, a)
			if err == nil || c.lifetime.Err() != nil {
				return
			}
			c.log.Warn("transfer unfinished, will retry", "transfer", a.transfer, "error", err)
		}
	})
}

// pause waits longer after each try, up to about a second, and reports whether
// ctx is still live.
func pause(ctx context.Context, tries int) bool {
	select {
	case <-time.After(10 * time.Millisecond << min(tries, 7)):
		return true
	case <-ctx.Done():
		return false
	}
}
