package bank_test

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
)

const listOverdrafts = `select id from transfers where state = 'rejected' and reason like '%sufficient_funds%'`

func overdraft(n int) bank.Transfer {
	t := numbered(n)
	t.Amount = opening + 1
	return t
}

// fund lets an overdraft of an even number through, until undo.
func (f *fixture) fund(n int) (undo func()) {
	add := func(amount int) {
		pgtest.Exec(f.T, f.admin[0], `update accounts set balance = balance + $2 where number = $1`, n, amount)
	}
	add(1)
	return func() { add(-1) }
}

// wantOutcome checks that err matches want, and no outcome that contradicts it.
func (f *fixture) wantOutcome(err, want error) {
	f.Helper()
	f.wantError(err, want)
	for _, other := range []error{bank.ErrRejected, bank.ErrAlreadyCommitted, bank.ErrInDoubt} {
		if errors.Is(err, other) && !errors.Is(want, other) {
			f.Fatalf("%v also matches %v", err, other)
		}
	}
}

func (f *fixture) wantSubmit(c *bank.Coordinator, t bank.Transfer, want error) {
	f.Helper()
	deferred, err := c.Submit(f.Context(), t)
	if deferred {
		f.Fatalf("Submit(%q) deferred it, want %v", t.ID, want)
	}
	f.wantOutcome(err, want)
}

// reopen replaces a full coordinator with an idle one.
func (f *fixture) reopen(full *bank.Coordinator, hooks ...hook) *bank.Coordinator {
	full.Close()
	c := f.open(1, hooks...)
	f.awaitIdle(c)
	return c
}

func TestAResendSettlesADeferralThatWasInDoubtAndReplayAgrees(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.openFull(at("before record deferred 0", loseReply))
	f.wantSubmit(c, numbered(1), bank.ErrInDoubt)
	f.wantSubmit(c, overdraft(2), bank.ErrInDoubt)
	f.want(0, `select id from backlog`, "1", "2")

	c = f.reopen(c)
	f.wantSubmit(c, numbered(1), nil)
	f.wantSubmit(c, overdraft(2), bank.ErrRejected)
	undo := f.fund(2)
	f.wantReplay(c, 0, nil)
	f.wantSubmit(c, overdraft(2), bank.ErrRejected)
	undo()
	f.want(0, listOverdrafts, "2")
	f.reconcile(c, "0", "1")
}

func TestADeferralThatLandsLateCannotReviveASettledTransfer(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var late []pgx.TraceQueryStartData
	c := f.openFull(at("before record deferred 0", func(s *step) { late = append(late, s.query); drop(s) }))
	f.wantSubmit(c, numbered(1), bank.ErrInDoubt)
	f.wantSubmit(c, overdraft(2), bank.ErrInDoubt)

	c = f.reopen(c)
	f.wantSubmit(c, numbered(1), nil)
	f.wantSubmit(c, overdraft(2), bank.ErrRejected)
	for _, query := range late {
		pgtest.Exec(t, f.admin[0], query.SQL, query.Args...)
	}
	f.want(0, `select id from backlog`)
	f.reconcile(c, "0", "1")
}

func TestARejectionThatCannotBeRecordedIsInDoubt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.open(1, at("before record rejected 0", once(drop)))
	f.wantSubmit(c, overdraft(2), bank.ErrInDoubt)
	f.wantSubmit(c, overdraft(2), bank.ErrRejected)
	f.reconcile(c)
}

func TestAnotherTransferCannotTakeADeferredID(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	other := numbered(1)
	other.Amount = 99
	c := f.openFull()
	f.deferTransfer(c, numbered(1))
	f.wantSubmit(c, other, bank.ErrRejected)

	c = f.reopen(c)
	f.wantSubmit(c, other, bank.ErrRejected)
	f.wantReplay(c, 1, nil)
	f.want(0, `select amount::text from entries where transfer = '1'`, "7")
	f.reconcile(c, "0", "1")
}

func TestASettledTransferIsNotDeferred(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.open(1)
	f.transfer(c, 1)
	f.wantSubmit(c, overdraft(2), bank.ErrRejected)
	c.Close()

	c = f.openFull()
	f.wantSubmit(c, numbered(1), bank.ErrAlreadyCommitted)
	f.wantSubmit(c, overdraft(2), bank.ErrRejected)
	f.want(0, `select id from backlog`)
}

func TestAResendIsInDoubtOnEveryCoordinatorWhileTheFirstAttemptIs(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var log outage
	c := f.open(2, at("before decide 0", log.drop))
	var waited atomic.Bool
	watch := func(s *step) {
		if s.err != nil && s.name != "after commit 1" { // such as a lock timeout
			waited.Store(true)
		}
	}
	idle := f.openWith(bank.Config{Name: "idle", Cap: "1"}, watch)
	var second outage
	full := f.openWith(bank.Config{Name: "full", Cap: "1"}, watch, at("before commit 1", second.drop))
	f.transfer(full, 0)
	f.deferTransfer(full, numbered(2))

	for _, transfer := range []bank.Transfer{numbered(1), numbered(2)} { // a new id, and one from the backlog
		for _, to := range []*bank.Coordinator{c, c, idle, full} {
			f.wantSubmit(to, transfer, bank.ErrInDoubt)
		}
	}
	if waited.Load() {
		t.Error("a resend waited for the first attempt's locks")
	}

	log.over.Store(true)
	second.over.Store(true)
	f.awaitIdle(full)
	f.reconcile(c, "0", "1", "2")
	f.wantSubmit(idle, numbered(1), bank.ErrAlreadyCommitted)
}

func TestAReplayDoesNotCommitWhatAnotherHasRejected(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.openFull()
	f.deferTransfer(c, overdraft(2))
	var undo func()
	c = f.reopen(c, at("after read backlog 0", once(func(*step) {
		f.wantReplay(c, 0, nil)
		undo = f.fund(2)
	})))
	f.wantReplay(c, 0, nil)
	undo()
	f.want(0, listOverdrafts, "2")
	f.reconcile(c, "0")
}

func TestAReplayDoesNotRejectWhatAnotherHasCommitted(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.openFull()
	f.deferTransfer(c, overdraft(2))
	c = f.reopen(c, at("before record rejected 0", once(func(*step) {
		f.fund(2)
		f.wantReplay(c, 1, nil)
	})))
	f.wantReplay(c, 0, nil)
	f.want(0, `select id || ' ' || state from transfers`, "0 committed", "2 committed")
	f.want(1, `select transfer from entries`, "0", "2")
}
