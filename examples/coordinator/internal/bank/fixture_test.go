package bank_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
	"github.com/permitgate/permitgate/examples/coordinator/internal/scratch"
)

var (
	started []*scratch.Server
	// Most tests share the large server. The small one is for filling and
	// crashing, so its tests do not run in parallel.
	large, small = lazyServer(100), lazyServer(4)
)

func lazyServer(maxPrepared int) func(*testing.T) *scratch.Server {
	start := sync.OnceValues(func() (*scratch.Server, error) {
		server, err := scratch.Start("fsync=off", "max_connections=500", fmt.Sprint("max_prepared_transactions=", maxPrepared))
		if err == nil {
			started = append(started, server)
		}
		return server, err
	})
	return func(t *testing.T) *scratch.Server {
		pgtest.Require(t)
		server, err := start()
		pgtest.Must(t, err)
		return server
	}
}

func TestMain(m *testing.M) {
	if os.Getenv(victimStep) != "" {
		runVictim()
	}
	code := m.Run()
	var err error
	for _, server := range started {
		err = errors.Join(err, server.Stop())
	}
	if err = errors.Join(err, goleak.Find()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

const (
	accounts = 20
	opening  = 1000
)

// A fixture is a new pair of databases.
type fixture struct {
	*testing.T
	dbs   bank.Databases
	admin [2]*pgxpool.Pool // the test's own connections
}

func newFixture(t *testing.T) *fixture { return newFixtureOn(t, large(t), large(t)) }

func newFixtureOn(t *testing.T, servers ...*scratch.Server) *fixture {
	f := &fixture{T: t}
	for i, server := range servers {
		db, err := scratch.CreateDatabase(t.Context(), server.URL)
		pgtest.Must(t, err)
		t.Cleanup(func() { pgtest.Must(t, db.Drop()) })
		db.Config.MaxConns = 4
		f.dbs[i], f.admin[i] = db.Config, pgtest.Connect(t, db.Config)
	}
	pgtest.Must(t, bank.Create(t.Context(), f.dbs, accounts, opening))
	return f
}

// in returns the same databases for a subtest, with no transfer made.
func (f *fixture) in(t *testing.T) *fixture {
	for _, db := range f.admin {
		pgtest.Exec(t, db, fmt.Sprint(`delete from entries; delete from transfers; update accounts set balance = `, opening))
	}
	return &fixture{T: t, dbs: f.dbs, admin: f.admin}
}

// tryOpen fills in what config leaves out, and shows each step to the hooks.
func (f *fixture) tryOpen(ctx context.Context, config bank.Config, hooks ...hook) (*bank.Coordinator, error) {
	config.Name = cmp.Or(config.Name, "test")
	config.Databases = tapped(cmp.Or(config.Databases, f.dbs), hooks...)
	config.Log = cmp.Or(config.Log, slog.New(slog.NewTextHandler(f.Output(), nil)))
	c, err := bank.Open(ctx, config)
	if err == nil {
		f.Cleanup(c.Close)
	}
	return c, err
}

func (f *fixture) openWith(config bank.Config, hooks ...hook) *bank.Coordinator {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	c, err := f.tryOpen(ctx, config, hooks...)
	pgtest.Must(f.T, err)
	return c
}

func (f *fixture) open(capacity int, hooks ...hook) *bank.Coordinator {
	f.Helper()
	return f.openWith(bank.Config{Cap: strconv.Itoa(capacity)}, hooks...)
}

// numbered is a transfer between the two accounts n, in a direction that alternates.
func numbered(n int) bank.Transfer {
	account := int64(n % accounts)
	return bank.Transfer{
		ID:     strconv.Itoa(n),
		From:   bank.Account{Database: n % 2, Number: account},
		To:     bank.Account{Database: 1 - n%2, Number: account},
		Amount: 7,
	}
}

// transfer sends numbered transfers that must commit.
func (f *fixture) transfer(c *bank.Coordinator, numbers ...int) {
	f.Helper()
	for _, n := range numbers {
		pgtest.Must(f.T, c.Transfer(f.Context(), numbered(n)))
	}
}

func (f *fixture) wantError(got, want error) {
	f.Helper()
	if !errors.Is(got, want) {
		f.Fatalf("got error %v, want %v", got, want)
	}
}

// want checks a query with one column of text.
func (f *fixture) want(db int, sql string, want ...string) {
	f.Helper()
	got := pgtest.Column[string](f.T, f.admin[db], sql)
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		f.Fatalf("database %d: %s\ngot  %q\nwant %q", db, sql, got, want)
	}
}

const listPrepared = `select gid from pg_prepared_xacts where database = current_database()`

// wantHeld checks the slots taken, and the transactions prepared in each database.
func (f *fixture) wantHeld(c *bank.Coordinator, slots, prepared0, prepared1 int) {
	f.Helper()
	got := [3]int{len(c.Outstanding())}
	for db, admin := range f.admin {
		got[1+db] = len(pgtest.Column[string](f.T, admin, listPrepared))
	}
	if want := [3]int{slots, prepared0, prepared1}; got != want {
		f.Fatalf("slots and prepared transactions are %v, want %v", got, want)
	}
}

func (f *fixture) awaitIdle(c *bank.Coordinator) {
	f.Helper()
	pgtest.Await(f.T, "every slot to be released", func() bool { return len(c.Outstanding()) == 0 })
}

func (f *fixture) awaitLockWaiters(db, n int) {
	f.Helper()
	pgtest.Await(f.T, "backends that wait for a lock", func() bool {
		return n == len(pgtest.Column[int](f.T, f.admin[db], `
			select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`))
	})
}

// reconcile waits for c, and checks that exactly these transfers were applied, in
// both databases, and that nothing is left prepared or in the decision log.
func (f *fixture) reconcile(c *bank.Coordinator, applied ...string) {
	f.Helper()
	f.awaitIdle(c)
	f.wantHeld(c, 0, 0, 0)
	f.want(0, `select attempt from decisions`)
	f.want(0, `select id from transfers where state = 'committed'`, applied...)
	var money int64
	for db, admin := range f.admin {
		f.want(db, `select transfer from entries`, applied...)
		f.want(db, fmt.Sprintf(`select number::text from accounts
			where balance <> %d + (select coalesce(sum(amount), 0) from entries where account = number)`, opening))
		money += pgtest.Column[int64](f.T, admin, `select sum(balance) from accounts`)[0]
	}
	if money != 2*accounts*opening {
		f.Fatalf("there is %d in the accounts, want %d", money, 2*accounts*opening)
	}
}
