package limitertest

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
)

// key is on every request but the zero one, so that all meet in one partition.
const key = "tenant"

// patience bounds the wait for what is bound to happen. In a bubble it takes no time.
const patience = 20 * time.Second

var errWork = errors.New("the work failed")

// A trial is one promise's test of one limiter.
type trial struct {
	*testing.T
	subject Subject
	limiter Limiter
}

func (t *trial) start(s Settings) { t.limiter = t.subject.New(t.T, s) }

func weighing(weight int64) permitgate.Request { return permitgate.Request{Weight: weight, Key: key} }

// hold takes units that must be free, until the test ends at the latest.
func (t *trial) hold(r permitgate.Request) *permitgate.Permit {
	t.Helper()
	_, permit, err := permitgate.Acquire(t.Context(), t.limiter, r)
	t.wantError(err, nil)
	t.Cleanup(permit.Release)
	return permit
}

// refuse makes a call that must fail, and take nothing.
func (t *trial) refuse(ctx context.Context, r permitgate.Request, want error) {
	t.Helper()
	_ = t.refusal(ctx, r, want)
}

// refusal is refuse for a test that goes on to look at the error.
func (t *trial) refusal(ctx context.Context, r permitgate.Request, want error) error {
	t.Helper()
	before := t.limiter.Levels()
	grant, err := t.limiter.Enter(ctx, r)
	t.wantError(err, want)
	if grant.Owner != nil {
		t.Fatalf("%v came with a grant", err)
	}
	t.wantLevels(before.Active, before.Pending)
	return err
}

// enqueue starts a call that must wait. The function that it returns awaits the
// call's end.
func (t *trial) enqueue(ctx context.Context, r permitgate.Request) (result func() error) {
	t.Helper()
	pending, done := t.limiter.Levels().Pending, make(chan error, 1)
	go func() { done <- permitgate.Run(ctx, t.limiter, r, func(context.Context) error { return nil }) }()
	for deadline := time.Now().Add(patience); t.limiter.Levels().Pending == pending; time.Sleep(time.Millisecond) {
		if len(done) > 0 || time.Now().After(deadline) {
			t.Fatalf("%+v does not show as waiting: %+v", r, t.limiter.Levels())
		}
	}
	return func() error { return receive(t, done) }
}

func receive[T any](t *trial, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("nothing happened for %v", patience)
	}
	return value
}

// full is the error of a call that finds no units, and no place to wait.
func (t *trial) full() error {
	if t.subject.Bare {
		return permitgate.ErrLimitExceeded
	}
	return permitgate.ErrQueueFull
}

func (t *trial) wantLevels(active int64, pending int) {
	t.Helper()
	if l := t.limiter.Levels(); l.Active != active || l.Pending != pending {
		t.Fatalf("levels are %+v, want %d active and %d pending", l, active, pending)
	}
}

// wantError also holds a context's error to being unwrapped.
func (t *trial) wantError(got, want error) {
	t.Helper()
	if !errors.Is(got, want) || want == context.Canceled && got != want {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func ended() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	cancel(errors.New("a cause, which is not the context's error"))
	return ctx
}

// alone runs fn on a goroutine of its own, and returns what it panicked with.
func alone(fn func()) any {
	recovered := make(chan any)
	go func() {
		defer func() { recovered <- recover() }()
		fn()
	}()
	return <-recovered
}
