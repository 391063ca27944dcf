package bank_test

import (
	"bytes"
	"context"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
	"github.com/permitgate/permitgate/examples/coordinator/internal/pgtest"
)

func (f *fixture) deferTransfer(c *bank.Coordinator, t bank.Transfer) {
	f.Helper()
	if deferred, err := c.Submit(f.Context(), t); !deferred || err != nil {
		f.Fatalf("Submit(%q) = %v, %v, want it deferred", t.ID, deferred, err)
	}
}

func (f *fixture) wantReplay(c *bank.Coordinator, want int, wantErr error) {
	f.Helper()
	got, err := c.Replay(f.Context())
	f.wantError(err, wantErr)
	if got != want {
		f.Fatalf("replayed %d, want %d", got, want)
	}
}

// openFull returns a coordinator whose only slot is taken by transfer 0.
func (f *fixture) openFull(hooks ...hook) *bank.Coordinator {
	c := f.open(1, append(hooks, at("before commit 1", drop))...)
	f.transfer(c, 0)
	return c
}

func TestUnderOverloadThePreparedStayBoundedAndEveryTransferIsAppliedOnce(t *testing.T) {
	t.Parallel()
	const capacity, clients, each = 3, 12, 10
	f := newFixture(t)
	hold, awaitHeld, resume := f.hold()
	// Nothing commits before something is refused, so that overload is certain.
	c := f.open(capacity, f.bounded(capacity), at("before decide 0", hold))
	var ids []string
	for n := range clients * each {
		ids = append(ids, strconv.Itoa(n))
	}
	var wg sync.WaitGroup
	for client := range clients {
		wg.Go(func() {
			for i := range each {
				deferred, err := c.Submit(t.Context(), numbered(i*clients+client))
				if err != nil {
					t.Error(err)
				}
				if deferred {
					resume()
				}
			}
		})
	}
	awaitHeld(1)
	wg.Wait()

	for range 2 { // two at once, which must not apply anything twice
		wg.Go(func() { _, _ = c.Replay(t.Context()) })
	}
	wg.Wait()
	f.want(0, `select id from backlog`)
	f.reconcile(c, ids...)
}

func TestTheBacklogOutlivesARestartAndKeepsWhatDoesNotCommit(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.openFull()
	for _, transfer := range []bank.Transfer{numbered(1), overdraft(2), numbered(4), numbered(1)} {
		f.deferTransfer(c, transfer)
	}
	f.wantReplay(c, 0, permitgate.ErrOverloaded)
	c.Close()

	var log bytes.Buffer
	c = f.openWith(bank.Config{Cap: "1", Log: slog.New(slog.NewTextHandler(&log, nil))})
	f.awaitIdle(c)
	f.transfer(c, 5)
	pgtest.Exec(t, f.admin[1], `alter table entries add constraint fault check (transfer <> '1' or 1 / (amount - amount) = 0)`)
	if replayed, err := c.Replay(t.Context()); replayed != 1 || err == nil || !strings.Contains(err.Error(), "division by zero") {
		t.Fatalf("Replay = %d, %v, want 1 and the server's fault", replayed, err)
	}
	f.want(0, `select id from backlog`, "1")
	pgtest.Exec(t, f.admin[1], `alter table entries drop constraint fault`)
	f.wantReplay(c, 1, nil)

	f.want(0, `select id from backlog`)
	f.want(0, listOverdrafts, "2")
	f.reconcile(c, "0", "1", "4", "5")
	if got := strings.Count(log.String(), "deferred transfer rejected"); got != 1 {
		t.Errorf("%d rejections were logged, want 1:\n%s", got, &log)
	}
}

func TestAFailedWriteToTheBacklogIsReportedAsInDoubt(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.openFull(at("before record deferred 0", loseReply))
	deferred, err := c.Submit(t.Context(), numbered(1))
	f.wantError(err, bank.ErrInDoubt)
	if deferred {
		t.Error("it was reported as deferred")
	}
	f.want(0, `select id from backlog`, "1")
}

func TestOnlyARefusalForLoadGoesToTheBacklog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	c := f.openFull()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := c.Submit(cancelled, numbered(1))
	f.wantError(err, context.Canceled)
	_, err = c.Submit(t.Context(), bank.Transfer{ID: "malformed"})
	f.wantError(err, bank.ErrRejected)
	f.want(0, `select id from backlog`)
}
