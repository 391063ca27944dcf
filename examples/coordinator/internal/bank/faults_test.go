package bank_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
)

// Faults come in through pgx's tracer and the server's triggers, so the
// coordinator under test has no hooks of its own.

// patience only turns a hang into a failure.
const patience = time.Minute

var stepNames = map[string]string{
	"prepare transaction":         "prepare",
	"insert into decisions":       "decide",
	"commit prepared":             "commit",
	"rollback prepared":           "rollback",
	"delete from decisions":       "forget",
	"insert into transfers":       "record",
	"select place":                "read backlog",
	"select pg_try_advisory_lock": "claim",
}

// A step is one of the protocol's statements, just before or after it runs.
type step struct {
	name  string          // such as "before commit 1", for database 1
	ctx   context.Context // a hook may replace it beforehand
	err   error           // afterwards
	conn  *pgx.Conn
	query pgx.TraceQueryStartData
}

type hook func(*step)

// drop makes the statement fail without being sent.
func drop(s *step) {
	ctx, cancel := context.WithCancel(s.ctx)
	cancel()
	s.ctx = ctx
}

// loseReply makes the statement take effect, and then fail.
func loseReply(s *step) {
	if _, err := s.conn.Exec(untapped, s.query.SQL, s.query.Args...); err != nil {
		panic(err)
	}
	drop(s)
}

func at(name string, h hook) hook {
	return func(s *step) {
		if s.name == name {
			h(s)
		}
	}
}

func once(h hook) hook {
	var done atomic.Bool
	return func(s *step) {
		if !done.Swap(true) {
			h(s)
		}
	}
}

// An outage drops statements until it is over.
type outage struct {
	over    atomic.Bool
	dropped atomic.Int64
}

func (o *outage) drop(s *step) {
	if !o.over.Load() {
		o.dropped.Add(1)
		drop(s)
	}
}

// hold returns a hook that blocks until resume, or until the test ends.
func (f *fixture) hold() (h hook, awaitHeld func(n int64), resume func()) {
	ctx, resume := context.WithCancel(f.Context())
	var held atomic.Int64
	return func(*step) { held.Add(1); <-ctx.Done() },
		func(n int64) { pgtest.Await(f.T, "transfers to be held", func() bool { return held.Load() >= n }) },
		resume
}

// send starts a transfer, and returns a function that waits for its result.
func (f *fixture) send(ctx context.Context, c *bank.Coordinator, t bank.Transfer) func() error {
	result := make(chan error, 1)
	go func() { result <- c.Transfer(ctx, t) }()
	return sync.OnceValue(func() error { return <-result })
}

// stall makes a transaction that wrote to the table stop inside the server, in
// the middle of its PREPARE or COMMIT, until resume.
func (f *fixture) stall(db int, table string) (resume func()) {
	pgtest.Exec(f.T, f.admin[db], `
		create or replace function stall() returns trigger language plpgsql set lock_timeout = 0
		as 'begin perform pg_advisory_xact_lock_shared(1); return null; end';
		drop trigger if exists stall on `+table+`;
		create constraint trigger stall after insert on `+table+`
		initially deferred for each row execute function stall()`)
	return f.lock(db, `select pg_advisory_xact_lock(1)`)
}

// lock runs sql in a transaction that lasts until unlock.
func (f *fixture) lock(db int, sql string) (unlock func()) {
	tx, err := f.admin[db].Begin(f.Context())
	pgtest.Must(f.T, err)
	unlock = sync.OnceFunc(func() { _ = tx.Rollback(context.Background()) })
	context.AfterFunc(f.Context(), unlock) // before any cleanup waits for what it blocks
	_, err = tx.Exec(f.Context(), sql)
	pgtest.Must(f.T, err)
	return unlock
}

// countPrepared reports what both databases have prepared each time that it can
// have grown. They must be in one cluster.
func countPrepared(dbs bank.Databases, report func(n int64)) hook {
	return func(s *step) {
		if !strings.HasPrefix(s.name, "after prepare") || s.err != nil {
			return
		}
		var n int64
		if err := s.conn.QueryRow(untapped, `select count(*) from pg_prepared_xacts where database in ($1, $2)`,
			dbs[0].ConnConfig.Database, dbs[1].ConnConfig.Database).Scan(&n); err != nil {
			panic(err)
		}
		report(n)
	}
}

// bounded fails the test if more than cap x participants are ever prepared.
func (f *fixture) bounded(capacity int64) hook {
	return countPrepared(f.dbs, func(n int64) {
		if n > 2*capacity {
			f.Errorf("%d transactions are prepared under a cap of %d", n, capacity)
		}
	})
}

type (
	stepKey     struct{}
	untappedKey struct{}
)

var untapped = context.WithValue(context.Background(), untappedKey{}, true)

type tap struct {
	db    int
	hooks []hook
}

func tapped(dbs bank.Databases, hooks ...hook) bank.Databases {
	for i := range dbs {
		dbs[i] = dbs[i].Copy()
		dbs[i].ConnConfig.Tracer = tap{i, hooks}
	}
	return dbs
}

func (t tap) TraceQueryStart(ctx context.Context, conn *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	for prefix, name := range stepNames {
		if strings.HasPrefix(strings.TrimSpace(query.SQL), prefix) && ctx.Value(untappedKey{}) == nil {
			if name == "record" {
				name += " " + query.Args[2].(string)
			}
			s := &step{name: fmt.Sprintf("before %s %d", name, t.db), ctx: ctx, conn: conn, query: query}
			t.show(s)
			return context.WithValue(s.ctx, stepKey{}, s)
		}
	}
	return ctx
}

func (t tap) TraceQueryEnd(ctx context.Context, _ *pgx.Conn, result pgx.TraceQueryEndData) {
	if s, ok := ctx.Value(stepKey{}).(*step); ok {
		s.name, s.err = strings.Replace(s.name, "before", "after", 1), result.Err
		t.show(s)
	}
}

func (t tap) show(s *step) {
	for _, h := range t.hooks {
		h(s)
	}
}

// loseCancelRequests lets a statement run on after pgx has given up on it, as it
// does when the request is lost or comes too late.
func (f *fixture) loseCancelRequests() {
	for _, db := range f.dbs {
		dial := db.ConnConfig.DialFunc
		db.ConnConfig.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			return uncancelling{conn}, err
		}
	}
}

type uncancelling struct{ net.Conn }

func (c uncancelling) Write(message []byte) (int, error) {
	cancelRequestCode := []byte{0x04, 0xd2, 0x16, 0x2e} // follows the length
	if len(message) > 4 && bytes.HasPrefix(message[4:], cancelRequestCode) {
		return 0, errors.New("cancel request lost")
	}
	return c.Conn.Write(message)
}
