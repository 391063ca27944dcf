// Package pgtest holds what the tests against a real PostgreSQL share.
package pgtest

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/permitgate/permitgate/examples/coordinator/internal/scratch"
)

// Require skips the test without PostgreSQL, or fails it if the environment
// variable PERMITGATE_REQUIRE_POSTGRES is not empty.
func Require(t *testing.T) {
	t.Helper()
	if _, err := scratch.BinDir(); err != nil {
		if os.Getenv("PERMITGATE_REQUIRE_POSTGRES") != "" {
			t.Fatal(err)
		}
		t.Skip("skipping the tests of two-phase commit:", err)
	}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Connect returns a pool that is closed with the test.
func Connect(t *testing.T, config *pgxpool.Config) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.NewWithConfig(context.Background(), config.Copy())
	Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// Exec runs statements that must succeed.
func Exec(t *testing.T, db *pgxpool.Pool, sql string, args ...any) {
	t.Helper()
	_, err := db.Exec(context.Background(), sql, args...)
	Must(t, err)
}

// Column returns the values of a query with one column.
func Column[T any](t *testing.T, db *pgxpool.Pool, sql string, args ...any) []T {
	t.Helper()
	rows, _ := db.Query(context.Background(), sql, args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	Must(t, err)
	return values
}

// Await polls until something has happened. The limit only turns a hang into a
// failure that says what was missing.
func Await(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for start := time.Now(); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("gave up waiting for", what)
		}
	}
}

// Child returns a command that runs this test binary with more environment, and
// that is killed when the test ends.
func Child(t *testing.T, env ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	Must(t, err)
	child := exec.CommandContext(t.Context(), self)
	child.Env = append(append(os.Environ(), "GORACE=atexit_sleep_ms=0"), env...)
	t.Cleanup(func() { _ = child.Wait() }) // an error if the test has waited already
	return child
}
