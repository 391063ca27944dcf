package bank_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
	"github.com/permitgate/permitgate/twopc"
)

func TestMoneyMovesEitherWayAndTheDecisionIsLoggedBeforeAnyCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var steps []string
	c := f.open(1, func(s *step) {
		if name, ok := strings.CutPrefix(s.name, "after "); ok && !strings.HasPrefix(name, "claim") {
			steps = append(steps, name)
		}
	}, at("before commit 0", func(*step) { f.want(0, `select coordinator from decisions`, "test") }))
	f.transfer(c, 0, 1)

	if want := slices.Repeat([]string{"record committed 0", "prepare 0", "prepare 1", "decide 0", "commit 0", "commit 1", "forget 0"}, 2); !slices.Equal(steps, want) {
		t.Errorf("the steps were %q", steps)
	}
	const changed = `select number || ' has ' || balance from accounts where balance <> 1000`
	f.want(0, changed, "0 has 993", "1 has 1007")
	f.want(1, changed, "0 has 1007", "1 has 993")
	f.reconcile(c, "0", "1")
}

func TestABadTransferIsRejectedWithItsCauseAndMovesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.open(1)
	f.transfer(c, 0)
	for n, test := range []struct {
		cause string
		spoil func(*bank.Transfer)
	}{
		{`got ""`, func(t *bank.Transfer) { t.ID = "" }},
		{`got "a\x00"`, func(t *bank.Transfer) { t.ID = "a\x00" }},
		{`got "\xff"`, func(t *bank.Transfer) { t.ID = "\xff" }},
		{"1 to 120 bytes", func(t *bank.Transfer) { t.ID = strings.Repeat("x", 121) }},
		{"belongs to another transfer", func(t *bank.Transfer) { t.ID = "0" }},
		{"at least 1, got 0", func(t *bank.Transfer) { t.Amount = 0 }},
		{"at least 1, got -5", func(t *bank.Transfer) { t.Amount = -5 }},
		{"got 1 and 1", func(t *bank.Transfer) { t.To.Database = 1 }},
		{"got 1 and 2", func(t *bank.Transfer) { t.To.Database = 2 }},
		{"no account 99", func(t *bank.Transfer) { t.To.Number = 99 }},
		{"no account 98", func(t *bank.Transfer) { t.From.Number = 98 }},
		{"sufficient_funds", func(t *bank.Transfer) { t.Amount = opening + 1 }},
		{"out of range", func(t *bank.Transfer) { t.Amount = math.MaxInt64 }},
	} {
		bad := numbered(1)
		bad.ID = fmt.Sprint("bad ", n)
		test.spoil(&bad)
		err := c.Transfer(t.Context(), bad)
		f.wantError(err, bank.ErrRejected)
		if !strings.Contains(err.Error(), test.cause) {
			t.Errorf("%q does not say %q", err, test.cause)
		}
		f.wantHeld(c, 0, 0, 0)
	}
	f.reconcile(c, "0")
}

func TestAFullCoordinatorRefusesWithCapTimesParticipantsPrepared(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	hold, awaitHeld, resume := f.hold()
	c := f.open(3, at("before decide 0", hold))
	var results []func() error
	for n := range 3 {
		results = append(results, f.send(t.Context(), c, numbered(n)))
	}
	awaitHeld(3)

	err := c.Transfer(t.Context(), numbered(3))
	f.wantError(err, permitgate.ErrOverloaded)
	f.wantError(err, permitgate.ErrLimitExceeded)
	f.wantError(c.Transfer(t.Context(), numbered(0)), twopc.ErrDuplicateID)
	f.wantHeld(c, 3, 3, 3)

	resume()
	for _, result := range results {
		pgtest.Must(t, result())
	}
	f.reconcile(c, "0", "1", "2")
}

func TestCancellingAfterPrepareLeavesNothingPrepared(t *testing.T) {
	t.Parallel()
	shared := newFixture(t)
	for name, want := range map[string]error{"after prepare 0": context.Canceled, "after prepare 1": nil} {
		t.Run(name, func(t *testing.T) {
			f := shared.in(t)
			var cancel context.CancelFunc
			c := f.open(4, f.bounded(4), at(name, func(*step) { cancel() }))
			var applied []string
			for n := range 10 {
				var ctx context.Context
				ctx, cancel = context.WithCancel(t.Context())
				f.wantError(c.Transfer(ctx, numbered(n)), want)
				cancel()
				f.wantHeld(c, 0, 0, 0) // by the time that it returns
				if want == nil {
					applied = append(applied, strconv.Itoa(n))
				}
			}
			f.reconcile(c, applied...)
		})
	}
}

func TestOppositeTransfersBetweenTwoAccountsDoNotDeadlock(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.open(4)
	var ids []string
	var clients sync.WaitGroup
	for client := range 4 {
		for i := range 10 {
			ids = append(ids, strconv.Itoa(10*client+i))
		}
		clients.Go(func() {
			for i := range 10 {
				transfer := numbered(10*client + i)
				transfer.From, transfer.To = bank.Account{Database: client % 2}, bank.Account{Database: 1 - client%2}
				if err := c.Transfer(t.Context(), transfer); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	clients.Wait()
	f.reconcile(c, ids...)
}

func TestADeadlockWithAnotherProgramEndsByTimeoutAndFreesTheFirstAccount(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.open(1)
	const lockAccount = `select from accounts where number = 0 for update`
	f.lock(1, lockAccount)
	result := f.send(t.Context(), c, numbered(0))
	f.awaitLockWaiters(1, 1)
	f.lock(0, lockAccount) // closes a cycle that neither database can see

	if err := result(); err == nil || !strings.Contains(err.Error(), "55P03") {
		t.Errorf("got %v, want a lock timeout", err)
	}
	f.reconcile(c)
}

// Not parallel: its waiters have only the lock timeout.
func TestCommitsAndTheBacklogDoNotStarveBehindLockWaiters(t *testing.T) {
	f := newFixture(t)
	hold, awaitHeld, resume := f.hold()
	c := f.open(5, at("after prepare 1", hold))
	results := []func() error{f.send(t.Context(), c, numbered(0))}
	awaitHeld(1)
	for n := 1; n <= 4; n++ { // one for each connection of a pool
		results = append(results, f.send(t.Context(), c, numbered(n*accounts)))
	}
	f.awaitLockWaiters(0, 4)

	// If either of these needed a waiter's connection, that waiter would time out.
	f.deferTransfer(c, numbered(1))
	resume()
	for _, result := range results {
		pgtest.Must(t, result())
	}
	f.reconcile(c, "0", "20", "40", "60", "80")
}
