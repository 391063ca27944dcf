package bank_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
)

// leave makes a run that decides to commit the transfers, and stops there.
func (f *fixture) leave(config bank.Config, transfers ...bank.Transfer) {
	f.Helper()
	c := f.openWith(config, at("before commit 0", drop), at("before commit 1", drop))
	for _, transfer := range transfers {
		pgtest.Must(f.T, c.Transfer(f.Context(), transfer))
	}
	c.Close()
}

// The server is full, so a budget that started empty would run into 53200.
func TestLeftoversOutliveAServerCrashAndAreAdoptedAboveTheCap(t *testing.T) {
	f := newFixtureOn(t, small(t), small(t))
	f.leave(bank.Config{Cap: "2"}, numbered(0), numbered(1))
	left := time.Now()
	pgtest.Must(t, small(t).Crash())
	f.admin[0].Reset()
	f.admin[1].Reset()
	if _, err := f.admin[1].Exec(t.Context(), `select from accounts for update nowait`); err == nil || !strings.Contains(err.Error(), "55P03") {
		t.Fatalf("got %v, want the accounts still locked", err)
	}

	var commits outage
	down := time.Since(left)
	c := f.open(1, at("before commit 0", commits.drop), at("before commit 1", commits.drop))
	f.wantHeld(c, 2, 2, 2)
	f.wantError(c.Transfer(t.Context(), numbered(2)), permitgate.ErrOverloaded)
	for _, slot := range c.Outstanding() {
		if !slot.Adopted || slot.Age < down {
			t.Errorf("%+v does not date from the earlier run", slot)
		}
	}

	commits.over.Store(true)
	f.awaitIdle(c)
	f.transfer(c, 2)
	f.reconcile(c, "0", "1", "2")
}

// Ending another database's transaction would get 0A000, and hold a slot for ever.
func TestRecoveryTouchesOnlyItsOwnNameInItsOwnDatabases(t *testing.T) {
	t.Parallel()
	f, neighbour := newFixture(t), newFixture(t)
	neighbour.leave(bank.Config{Name: "a_", Cap: "1"}, numbered(0))
	others := []string{"a", "ab", "a_0"}
	for n, name := range others {
		f.leave(bank.Config{Name: name, Cap: "1"}, numbered(n))
	}
	pgtest.Exec(t, f.admin[0], `begin; prepare transaction 'some other program'`)
	f.leave(bank.Config{Name: "a_", Cap: "1"}, numbered(3))

	c := f.openWith(bank.Config{Name: "a_", Cap: "1"})
	f.awaitIdle(c)
	f.wantHeld(c, 0, 4, 3)
	neighbour.wantHeld(c, 0, 1, 1)
	f.want(0, `select coordinator from decisions`, others...)
	f.want(1, `select transfer from entries`, "3")
}

func TestNamesAndIDsStayTextThroughPrepareAndRecovery(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for db, admin := range f.admin { // under which a backslash would escape a quote
		pgtest.Exec(t, admin, `alter database `+f.dbs[db].ConnConfig.Database+` set standard_conforming_strings = off`)
	}
	name := `o'hara \' $1 %s -- é`
	config := bank.Config{Name: name + strings.Repeat("n", 40-len(name)), Cap: "9"}
	ids := []string{`'; drop table accounts; --`, `\'`, `\`, "$1 $$ %d", "a:1:b:", "two\nlines", strings.Repeat("é", 60)}
	var transfers []bank.Transfer
	for n, id := range ids {
		transfers = append(transfers, numbered(n))
		transfers[n].ID = id
	}
	f.leave(config, transfers...)
	f.reconcile(f.openWith(config), ids...)
}

func TestASecondRunCannotTakeTheNameOfALiveOne(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	hold, awaitHeld, resume := f.hold()
	live := f.open(1, at("before decide 0", hold))
	result := f.send(t.Context(), live, numbered(0))
	awaitHeld(1)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tries := 0
	_, err := f.tryOpen(ctx, bank.Config{Cap: "1"}, at("after claim 0", func(*step) {
		if tries++; tries == 2 {
			cancel()
		}
	}))
	f.wantError(err, bank.ErrNameInUse)
	f.wantHeld(live, 1, 1, 1)

	resume()
	pgtest.Must(t, result())
	f.reconcile(live, "0")
}

func TestARunThatLostItsConnectionsCannotDecideWhatItsSuccessorRolledBack(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.dbs[0].ConnConfig.RuntimeParams["application_name"] = "old"
	f.dbs[1].ConnConfig.RuntimeParams["application_name"] = "old"
	hold, awaitHeld, resume := f.hold()
	old := f.open(9, at("after prepare 1", hold))
	result := f.send(t.Context(), old, numbered(0))
	awaitHeld(1)

	f.dbs[0].ConnConfig.RuntimeParams["application_name"] = "new"
	f.dbs[1].ConnConfig.RuntimeParams["application_name"] = "new"
	successor := f.open(1, at("before claim 0", func(*step) {
		pgtest.Exec(t, f.admin[0], `select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'old'`)
	}))
	f.reconcile(successor)

	resume()
	f.wantError(result(), bank.ErrInDoubt)
	pgtest.Await(t, "the old run to use up its dead connections", func() bool {
		err := old.Transfer(t.Context(), numbered(1))
		if err == nil {
			t.Fatal("the old run made a transfer")
		}
		return errors.Is(err, bank.ErrSuperseded)
	})
	f.transfer(successor, 2)
	f.reconcile(successor, "2")
}
