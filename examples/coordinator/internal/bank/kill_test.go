package bank_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
)

// The victim is this binary, run as a coordinator to be killed. Its environment
// says where to stop, and its arguments are the server and the two databases.
const (
	victimStep = "BANK_VICTIM_STEP"
	victimCap  = 3
	underLoad  = "under load"
	ready      = "ready"
)

// runVictim prints how much is prepared as it goes, and then that it is ready.
func runVictim() {
	ctx, stop := context.Background(), os.Getenv(victimStep)
	var dbs bank.Databases
	for i := range dbs {
		config, err := pgxpool.ParseConfig(os.Args[1])
		if err != nil {
			log.Fatal(err)
		}
		config.ConnConfig.Database, config.MaxConns = os.Args[2+i], 4
		dbs[i] = config
	}
	c, err := bank.Open(ctx, bank.Config{Name: "test", Cap: strconv.Itoa(victimCap), Databases: tapped(dbs,
		countPrepared(dbs, func(n int64) { fmt.Println(n) }),
		at(stop, func(*step) { fmt.Println(ready); select {} }),
	)})
	if err != nil {
		log.Fatal(err)
	}

	clients, transfers := 1, int64(1)
	if stop == underLoad {
		clients, transfers = 8, 10_000
	}
	var sent, committed atomic.Int64
	for range clients {
		go func() {
			for n := sent.Add(1); n <= transfers; n = sent.Add(1) {
				deferred, err := c.Submit(ctx, numbered(int(n-1)))
				if err != nil {
					log.Fatal(err)
				}
				fmt.Println("accepted", n-1)
				if !deferred && committed.Add(1) == 8 {
					fmt.Println(ready)
				}
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // so that it does not outlive the test
	os.Exit(1)
}

type victim struct {
	*fixture
	process  *os.Process
	output   *bufio.Scanner
	accepted []string
}

func (f *fixture) startVictim(stop string) *victim {
	child := pgtest.Child(f.T, victimStep+"="+stop)
	child.Args = append(child.Args, f.dbs[0].ConnString(), f.dbs[0].ConnConfig.Database, f.dbs[1].ConnConfig.Database)
	child.Stderr = os.Stderr
	_, err := child.StdinPipe()
	pgtest.Must(f.T, err)
	output, err := child.StdoutPipe()
	pgtest.Must(f.T, err)
	pgtest.Must(f.T, child.Start())
	return &victim{fixture: f, process: child.Process, output: bufio.NewScanner(output)}
}

// read takes in the output up to the next "ready", and reports whether one came.
func (v *victim) read() bool {
	for v.output.Scan() {
		line := v.output.Text()
		if line == ready {
			return true
		}
		if id, ok := strings.CutPrefix(line, "accepted "); ok {
			v.accepted = append(v.accepted, id)
		} else if n, err := strconv.Atoi(line); err != nil || n > 2*victimCap {
			v.Errorf("%s transactions were prepared under a cap of %d", line, victimCap)
		}
	}
	return false
}

func (v *victim) kill() {
	pgtest.Must(v.T, v.process.Kill())
	v.read() // ends when the process has gone
}

func (f *fixture) killAt(stop string) *victim {
	v := f.startVictim(stop)
	if !v.read() {
		f.Fatal("the coordinator ended before", stop)
	}
	v.kill()
	return v
}

func TestAKilledCoordinatorsTransferCommitsOnlyIfItWasDecided(t *testing.T) {
	t.Parallel()
	shared := newFixture(t)
	for _, test := range []struct {
		step     string
		prepared int
		applied  []string
	}{
		{"after prepare 0", 1, nil},
		{"after prepare 1", 2, nil},
		{"after decide 0", 2, []string{"0"}},
		{"after commit 0", 1, []string{"0"}},
		{"after commit 1", 0, []string{"0"}},
	} {
		t.Run(test.step, func(t *testing.T) {
			f := shared.in(t)
			f.killAt(test.step)
			if got := append(pgtest.Column[string](t, f.admin[0], listPrepared), pgtest.Column[string](t, f.admin[1], listPrepared)...); len(got) != test.prepared {
				t.Fatalf("it left %q prepared, want %d", got, test.prepared)
			}
			f.reconcile(f.open(victimCap), test.applied...)
		})
	}
}

func TestRecoveryWaitsForAKilledCoordinatorsBackends(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		db      int
		table   string
		applied []string
	}{
		"still preparing": {1, "entries", nil},
		"still deciding":  {0, "decisions", []string{"0"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			resume := f.stall(test.db, test.table)
			v := f.startVictim("never")
			f.awaitLockWaiters(test.db, 1)
			v.kill()

			tries := 0
			c := f.open(victimCap, at("before claim 0", func(*step) {
				if tries++; tries == 3 {
					resume()
				}
			}))
			if tries < 3 {
				t.Fatal("recovery began while a statement of the dead run was under way")
			}
			f.reconcile(c, test.applied...)
		})
	}
}

func TestACoordinatorKilledUnderOverloadLosesNothingThatItAccepted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	v := f.killAt(underLoad)
	c := f.open(victimCap, f.bounded(victimCap))
	f.awaitIdle(c)

	applied := pgtest.Column[string](t, f.admin[0], `select transfer from entries`)
	f.reconcile(c, applied...)
	kept := append(applied, pgtest.Column[string](t, f.admin[0], `select id from backlog`)...)
	for _, id := range v.accepted {
		if !slices.Contains(kept, id) {
			t.Errorf("transfer %s was accepted, and is neither applied nor in the backlog", id)
		}
	}
}
