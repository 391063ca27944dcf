package bank

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// Recovery rolls back whatever has this coordinator's name and no decision. That
// is safe only if no other run can still prepare or decide under the name: not a
// live one, and not a dead one whose backends are finishing a statement. So each
// session of a run shares an advisory lock on the name, and a new run starts by
// taking that lock alone.

var (
	// ErrNameInUse means that sessions of another run outlasted [Open]'s context.
	ErrNameInUse = errors.New("another run still has sessions under this name")
	// ErrSuperseded means that another run took the name while this one had lost
	// all its connections. That run resolves what this one left.
	ErrSuperseded = errors.New("another run has taken over this name")
)

// claim waits until no earlier run has a session, and shuts such runs out.
func (c *Coordinator) claim(ctx context.Context, dbs Databases) error {
	for tries := 0; ; tries++ {
		err := withSessions(ctx, dbs, func(conns []*pgx.Conn) error { return c.tryClaim(ctx, conns) })
		if errors.Is(err, ErrNameInUse) && pause(ctx, tries) {
			continue
		}
		if err != nil && ctx.Err() != nil && (tries > 0 || errors.Is(err, ErrNameInUse)) {
			return fmt.Errorf("%w: %w", ErrNameInUse, ctx.Err())
		}
		return err
	}
}

func (c *Coordinator) tryClaim(ctx context.Context, conns []*pgx.Conn) error {
	for _, conn := range conns {
		// Waiting in the lock's queue would block a live run's new sessions.
		var alone bool
		if err := conn.QueryRow(ctx, `select pg_try_advisory_lock(hashtextextended($1, 0))`, c.prefix).Scan(&alone); err != nil {
			return err
		}
		if !alone {
			return ErrNameInUse
		}
	}
	for _, conn := range conns {
		if _, err := conn.Exec(ctx, `
			insert into coordinators values ($1, $2)
			on conflict (name) do update set run = excluded.run`, c.name, c.run); err != nil {
			return err
		}
	}
	return nil
}

// join vets each new session. It locks before it reads, or a claim could slip in
// between and leave two runs with sessions.
func (c *Coordinator) join(ctx context.Context, conn *pgx.Conn) error {
	if _, err := conn.Exec(ctx, `select pg_advisory_lock_shared(hashtextextended($1, 0))`, c.prefix); err != nil {
		return err
	}
	var run string
	if err := conn.QueryRow(ctx, `select run from coordinators where name = $1`, c.name).Scan(&run); err != nil {
		return err
	}
	if run != c.run {
		return ErrSuperseded
	}
	return nil
}
