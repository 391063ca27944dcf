package bank_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
)

// openIdle returns a run whose pools have retired every connection, and cannot
// make another until wake.
func (f *fixture) openIdle() (c *bank.Coordinator, wake func()) {
	var asleep atomic.Bool
	dbs := bank.Databases{f.dbs[0].Copy(), f.dbs[1].Copy()}
	for _, db := range dbs {
		db.MaxConnLifetime, db.HealthCheckPeriod = 200*time.Millisecond, 10*time.Millisecond
		db.BeforeConnect = func(_ context.Context, config *pgx.ConnConfig) error {
			if asleep.Load() {
				return errors.New("the pool is asleep")
			}
			config.RuntimeParams["application_name"] = "pooled"
			return nil
		}
	}
	c = f.openWith(bank.Config{Cap: "1", Databases: dbs})
	asleep.Store(true)
	for _, admin := range f.admin {
		pgtest.Await(f.T, "the pools to retire their connections", func() bool {
			return len(pgtest.Column[int](f.T, admin, `
				select pid from pg_stat_activity where datname = current_database() and application_name = 'pooled'`)) == 0
		})
	}
	return c, func() { asleep.Store(false) }
}

func (f *fixture) nameHolders(db int) []int {
	return pgtest.Column[int](f.T, f.admin[db], `
		select pid from pg_locks join pg_database on database = oid where locktype = 'advisory' and datname = current_database()`)
}

func (f *fixture) wantNameInUse() {
	f.Helper()
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	tries := 0
	_, err := f.tryOpen(ctx, bank.Config{Cap: "1"}, at("after claim 0", func(*step) {
		if tries++; tries == 3 {
			cancel()
		}
	}))
	f.wantError(err, bank.ErrNameInUse)
}

func TestAnIdleRunKeepsItsNameThoughItsPoolsRetireEveryConnection(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c, wake := f.openIdle()
	f.wantNameInUse()
	wake()
	f.transfer(c, 0)
	f.reconcile(c, "0")
}

func TestTheServersLimitOnIdleSessionsDoesNotFreeTheName(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	if len(pgtest.Column[string](t, f.admin[0], `select name from pg_settings where name = 'idle_session_timeout'`)) == 0 {
		t.Skip("this server has no such limit")
	}
	f.dbs[0].ConnConfig.RuntimeParams["idle_session_timeout"] = "2s"
	f.openIdle()
	before := f.nameHolders(0)

	younger, err := pgx.ConnectConfig(t.Context(), f.dbs[0].ConnConfig)
	pgtest.Must(t, err)
	defer func() { _ = younger.Close(t.Context()) }()
	if _, err := younger.WaitForNotification(t.Context()); err == nil {
		t.Fatal("the server left an idle session alone")
	}
	if after := f.nameHolders(0); len(before) != 1 || !slices.Equal(before, after) {
		t.Errorf("the name was held by %v, and then by %v", before, after)
	}
}

func TestAnIdleRunTakesItsNameBackAfterItsSessionsAreLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.openIdle()
	var lost []int
	for db, admin := range f.admin {
		lost = append(lost, f.nameHolders(db)...)
		pgtest.Exec(t, admin, `select pg_terminate_backend(pid) from unnest($1::int[]) pid`, f.nameHolders(db))
	}
	for db := range f.admin {
		pgtest.Await(t, "a new session to hold the name", func() bool {
			holders := f.nameHolders(db)
			return len(holders) == 1 && !slices.Contains(lost, holders[0])
		})
	}
	f.wantNameInUse()
}

// supersessions is a log that counts its lines about ErrSuperseded.
type supersessions struct{ atomic.Int64 }

func (s *supersessions) Write(line []byte) (int, error) {
	if strings.Contains(string(line), bank.ErrSuperseded.Error()) {
		s.Add(1)
	}
	return len(line), nil
}

func TestASupersededRunThatReconnectsDoesNotKeepTheNameFromLaterRuns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var log supersessions
	f.openWith(bank.Config{Cap: "1", Log: slog.New(slog.NewTextHandler(&log, nil))})
	successor := f.open(1, at("before claim 0", func(*step) {
		for db, admin := range f.admin {
			pgtest.Exec(t, admin, `select pg_terminate_backend(pid) from unnest($1::int[]) pid`, f.nameHolders(db))
		}
	}))
	pgtest.Await(t, "the old run to find its successor in both databases", func() bool { return log.Load() >= 2 })
	successor.Close()

	third := f.open(1)
	f.transfer(third, 0)
	f.reconcile(third, "0")
}
