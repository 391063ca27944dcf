package bank_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
)

func TestAFailedStepEndsRightWhetherOrNotItTookEffect(t *testing.T) {
	t.Parallel()
	shared := newFixture(t)
	for _, test := range []struct {
		step    string
		err     error
		applied []string
	}{
		{"prepare 0", context.Canceled, nil},
		{"prepare 1", context.Canceled, nil},
		{"decide 0", bank.ErrInDoubt, []string{"0"}},
		{"commit 0", nil, []string{"0"}}, // a repeated commit gets 42704
		{"commit 1", nil, []string{"0"}},
		{"forget 0", nil, []string{"0"}},
	} {
		for name, fault := range map[string]hook{"not sent": drop, "reply lost": loseReply} {
			t.Run(test.step+" "+name, func(t *testing.T) {
				f := shared.in(t)
				var tries atomic.Int64
				c := f.open(1, at("before "+test.step, once(fault)), at("after "+test.step, func(*step) { tries.Add(1) }))
				f.wantError(c.Transfer(t.Context(), numbered(0)), test.err)
				f.reconcile(c, test.applied...)
				if want := int64(1 + len(test.applied)); tries.Load() != want {
					t.Errorf("the step ran %d times, want %d", tries.Load(), want)
				}
			})
		}
	}
}

func TestAPanicAtAnyStepReachesTheCallerAndTheTransferIsStillFinished(t *testing.T) {
	t.Parallel()
	shared := newFixture(t)
	for name, applied := range map[string][]string{
		"after record committed 0": nil,
		"after prepare 0":          nil,
		"before prepare 1":         nil,
		"after prepare 1":          nil,
		"before decide 0":          {"0"},
		"after commit 0":           {"0"},
	} {
		t.Run(name, func(t *testing.T) {
			f := shared.in(t)
			c := f.open(1, at(name, once(func(*step) { panic("tracer") })))
			defer func() {
				if got := recover(); got != "tracer" {
					t.Errorf("recovered %v", got)
				}
				f.reconcile(c, applied...)
			}()
			f.transfer(c, 0)
		})
	}
}

func TestAFailingSecondCommitKeepsItsSlotAndItsDecisionUntilARetrySucceeds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var second outage
	c := f.open(2, f.bounded(2), at("before commit 1", second.drop))
	f.transfer(c, 0, 1)
	pgtest.Await(t, "retries", func() bool { return second.dropped.Load() >= 6 })

	f.wantError(c.Transfer(t.Context(), numbered(2)), permitgate.ErrOverloaded)
	f.wantHeld(c, 2, 0, 2)
	f.want(0, `select coordinator from decisions`, "test", "test")

	second.over.Store(true)
	f.reconcile(c, "0", "1")
}

func TestAFailingRollbackKeepsItsSlotUntilARetrySucceeds(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	var rollback outage
	c := f.open(1, at("before prepare 1", loseReply), at("before rollback 0", rollback.drop))
	f.wantError(c.Transfer(t.Context(), numbered(0)), context.Canceled)
	f.wantHeld(c, 1, 1, 0)
	rollback.over.Store(true)
	f.reconcile(c)
}

func TestAPrepareThatIsStillRunningKeepsItsSlotThoughRollbackFindsNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.loseCancelRequests()
	resume := f.stall(1, "entries")
	var notFound, rolledBack atomic.Int64
	c := f.open(1, at("after rollback 1", func(s *step) {
		if s.err == nil {
			rolledBack.Add(1)
		} else if strings.Contains(s.err.Error(), "42704") {
			notFound.Add(1)
		}
	}))
	ctx, cancel := context.WithCancel(t.Context())
	result := f.send(ctx, c, numbered(0))
	f.awaitLockWaiters(1, 1)
	cancel()
	f.wantError(result(), context.Canceled)
	f.wantHeld(c, 1, 0, 0)

	resume()
	f.reconcile(c)
	if notFound.Load() == 0 || rolledBack.Load() != 1 {
		t.Errorf("%d rollbacks found nothing and %d succeeded, want some and then 1", notFound.Load(), rolledBack.Load())
	}
}

func TestADecisionThatIsStillBeingWrittenIsInDoubtAndResolvesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.loseCancelRequests()
	resume := f.stall(0, "decisions")
	write, giveUp := context.WithCancel(t.Context())
	c := f.open(1, at("before decide 0", once(func(s *step) { s.ctx = write })))
	result := f.send(t.Context(), c, numbered(0))
	f.awaitLockWaiters(0, 1)
	giveUp()
	f.wantError(result(), bank.ErrInDoubt)
	f.awaitLockWaiters(0, 2) // the retry waits for the first write
	f.wantHeld(c, 1, 1, 1)

	resume()
	f.reconcile(c, "0")
	f.wantError(c.Transfer(t.Context(), numbered(0)), bank.ErrAlreadyCommitted)
}

func TestACommitIsCarriedOutAfterTheSecondServerCrashes(t *testing.T) {
	f := newFixtureOn(t, large(t), small(t))
	var crash error
	var failed atomic.Bool
	c := f.open(1,
		at("before commit 1", once(func(*step) { crash = small(t).Crash() })),
		at("after commit 1", once(func(s *step) { failed.Store(s.err != nil) })))
	pgtest.Must(t, errors.Join(c.Transfer(t.Context(), numbered(0)), crash))
	f.admin[1].Reset()
	f.reconcile(c, "0")
	if !failed.Load() {
		t.Error("the first try did not notice the crash")
	}
}
