package backpressure

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const interval = 200 * time.Millisecond // the default

// reporter is what testing.T and rapid.T have in common.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

func newGate(t reporter, opts ...Option) *Gate {
	t.Helper()
	g, err := New(opts...)
	if err != nil {
		t.Fatalf("New: %v", err)
	}
	return g
}

func hold(t *testing.T, g *Gate, weight int64) *Permit {
	t.Helper()
	p, err := g.TryAcquireN(weight)
	if err != nil {
		t.Fatalf("TryAcquireN(%d): %v", weight, err)
	}
	return p
}

// A producer is an AcquireN on its own goroutine, inside a synctest bubble.
type producer struct {
	cancel context.CancelFunc
	done   atomic.Bool // set after the two below
	permit *Permit
	err    error
}

var errWaiting = errors.New("still waiting")

func produce(ctx context.Context, g *Gate, weight int64) *producer {
	ctx, cancel := context.WithCancel(ctx)
	p := &producer{cancel: cancel}
	go func() { p.finish(g.AcquireN(ctx, weight)) }()
	synctest.Wait()
	return p
}

func (p *producer) finish(permit *Permit, err error) {
	p.permit, p.err = permit, err
	p.done.Store(true)
}

func (p *producer) outcome() error {
	switch {
	case !p.done.Load():
		return errWaiting
	case (p.permit == nil) == (p.err == nil):
		return errors.New("both a permit and an error, or neither")
	}
	return p.err
}

func (p *producer) want(t reporter, want error) {
	t.Helper()
	synctest.Wait()
	wantError(t, p.outcome(), want)
}

// pass moves the bubble's clock, and lets everything that was due finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// counts is the part of a snapshot that changes. The invariant gives the rest.
type counts struct {
	active, available, withheld, lent int64
	pending                           int
}

func wantCounts(t reporter, g *Gate, want counts) {
	t.Helper()
	s := g.Snapshot()
	if got := (counts{s.Active, s.Available, s.Withheld, s.Lent, s.Pending}); got != want || !consistent(g, s) {
		t.Fatalf("got %+v, want %+v", s, want)
	}
}

func consistent(g *Gate, s Snapshot) bool {
	return s.Available+s.Active == s.Capacity && s.Available >= 0 &&
		0 <= s.Withheld && s.Withheld <= s.Active &&
		s.Lent >= 0 && s.Capacity-s.Lent == g.capacity && s.Capacity <= s.Ceiling &&
		(s.Lent == 0 || s.Withheld == 0) &&
		(s.Lent == 0 || s.Pending > 0 || s.Available == 0)
}

func wantError(t reporter, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}
