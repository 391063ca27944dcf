package main

import (
	"bufio"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
	"github.com/permitgate/permitgate/examples/coordinator/internal/scratch"
)

const asDemo = "COORDINATOR_TEST_RUNS_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asDemo) != "" {
		main()
		return
	}
	goleak.VerifyTestMain(m)
}

// runDemo runs the program in a process of its own, and returns all that it
// printed. If underLoad is not nil, it is called once the transfers start.
func runDemo(t *testing.T, underLoad func(demo *os.Process, output string), args ...string) (string, error) {
	t.Helper()
	child := pgtest.Child(t, asDemo+"=1")
	child.Args = append(child.Args, args...)
	pipe, err := child.StdoutPipe()
	pgtest.Must(t, err)
	child.Stderr = child.Stdout
	pgtest.Must(t, child.Start())
	var output strings.Builder
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		output.WriteString(lines.Text() + "\n")
		if underLoad != nil && strings.HasPrefix(lines.Text(), "Sending") {
			underLoad(child.Process, output.String())
		}
	}
	return output.String(), child.Wait()
}

func wantFailure(t *testing.T, cause string, underLoad func(*os.Process, string), args ...string) string {
	t.Helper()
	output, err := runDemo(t, underLoad, args...)
	if err == nil || !strings.Contains(output, cause) {
		t.Fatalf("%q ended with %v, want a failure that says %q:\n%s", args, err, cause, output)
	}
	return output
}

// after returns the word that follows label.
func after(t *testing.T, label, output string) string {
	t.Helper()
	match := regexp.MustCompile(label + ` +(\S+)`).FindStringSubmatch(output)
	if match == nil {
		t.Fatalf("no %q in:\n%s", label, output)
	}
	return match[1]
}

func serverDirIsGone(t *testing.T, output string) bool {
	_, err := os.Stat(after(t, "throwaway PostgreSQL in", output))
	return errors.Is(err, fs.ErrNotExist)
}

func TestTheDemoAccountsForEveryTransferAndCleansUp(t *testing.T) {
	t.Parallel()
	pgtest.Require(t)
	output, err := runDemo(t, nil, "-cap=1", "-transfers=30")
	if err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	count := func(label string) int {
		n, err := strconv.Atoi(after(t, label, output))
		pgtest.Must(t, err)
		return n
	}
	deferred := count("put in the backlog")
	if deferred == 0 || count("committed at once")+deferred != 30 || count("committed from the backlog") != deferred ||
		!strings.Contains(output, "The books reconcile.") || !serverDirIsGone(t, output) {
		t.Errorf("got:\n%s", output)
	}
}

func TestAnInterruptedDemoCleansUpBeforeItExits(t *testing.T) {
	t.Parallel()
	pgtest.Require(t)
	output := wantFailure(t, "interrupt", func(demo *os.Process, _ string) {
		pgtest.Must(t, demo.Signal(os.Interrupt))
	}, "-transfers=50000")
	if !serverDirIsGone(t, output) {
		t.Error("the server's folder is still there")
	}
}

func TestEvenAKilledDemoLeavesNoServer(t *testing.T) {
	t.Parallel()
	pgtest.Require(t)
	var server int
	output := wantFailure(t, "Sending", func(demo *os.Process, output string) {
		pidFile, err := os.ReadFile(after(t, "throwaway PostgreSQL in", output) + "/data/postmaster.pid")
		pgtest.Must(t, err)
		server, err = strconv.Atoi(strings.Fields(string(pidFile))[0])
		pgtest.Must(t, errors.Join(err, demo.Kill()))
	}, "-transfers=50000")
	pgtest.Await(t, "the server and its folder to go", func() bool {
		// In a container whose first process reaps nothing, it stays as a zombie.
		status, _ := os.ReadFile("/proc/" + strconv.Itoa(server) + "/status")
		ended := errors.Is(syscall.Kill(server, 0), syscall.ESRCH) || strings.Contains(string(status), "(zombie)")
		return ended && serverDirIsGone(t, output)
	})
}

func TestOnAGivenServerTheDemoNeedsNoSuperuserAndTouchesOnlyItsOwnDatabases(t *testing.T) {
	t.Parallel()
	pgtest.Require(t)
	server, err := scratch.Start("fsync=off", "max_prepared_transactions=21")
	pgtest.Must(t, err)
	t.Cleanup(func() { pgtest.Must(t, server.Stop()) })
	config, err := pgxpool.ParseConfig(server.URL)
	pgtest.Must(t, err)
	admin := pgtest.Connect(t, config)
	pgtest.Exec(t, admin, `create role guest login createdb password 'guest'`)
	pgtest.Exec(t, admin, `begin; prepare transaction 'not the demo''s'`)
	address, err := url.Parse(server.URL)
	pgtest.Must(t, err)
	address.User = url.UserPassword("guest", "guest")
	given := "-postgres=" + address.String()

	inventory := func() []string {
		return pgtest.Column[string](t, admin, `
			select datname::text from pg_database union select gid from pg_prepared_xacts
			union select tablename from pg_tables where schemaname = 'public' order by 1`)
	}
	before := inventory()

	if output, err := runDemo(t, nil, given, "-reserved=1", "-transfers=20"); err != nil {
		t.Errorf("%v:\n%s", err, output)
	}
	wantFailure(t, "max_prepared_transactions = 21", nil, given, "-cap=11")
	wantFailure(t, "interrupt", func(demo *os.Process, _ string) {
		pgtest.Await(t, "a prepared transfer", func() bool {
			return len(pgtest.Column[string](t, admin, `select gid from pg_prepared_xacts`)) > 1
		})
		pgtest.Must(t, demo.Signal(os.Interrupt))
	}, given, "-transfers=50000")
	if got := inventory(); !slices.Equal(got, before) {
		t.Errorf("the server has %q, and had %q", got, before)
	}
}

func TestBadFlagsAreRefusedBeforeAServerStarts(t *testing.T) {
	t.Parallel()
	for arg, cause := range map[string]string{
		"-cap=lots":     `got "lots"`,
		"-clients=0":    "must be at least 1, got 0",
		"-postgres=%zz": "cannot parse",
		"stray":         `unexpected argument "stray"`,
	} {
		if output := wantFailure(t, cause, nil, arg); strings.Contains(output, "Started") {
			t.Errorf("%s started a server", arg)
		}
	}
}
