package bulkhead_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate/bulkhead"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// tester is what testing.T, testing.B and rapid.T share.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

type maker func(t tester, capacity int64, opts ...bulkhead.Option) *bulkhead.Bulkhead

func keyed(t tester, capacity int64, opts ...bulkhead.Option) *bulkhead.Bulkhead {
	t.Helper()
	b, err := bulkhead.NewKeyed(capacity, opts...)
	wantErr(t, err, nil)
	return b
}

// lettered has a fixed partition for each first letter of a key, a to d.
func lettered(t tester, capacity int64, opts ...bulkhead.Option) *bulkhead.Bulkhead {
	t.Helper()
	byLetter := bulkhead.WithPartitioner(func(key string) int { return int(key[0] - 'a') })
	b, err := bulkhead.New(4, capacity, append(opts, byLetter)...)
	wantErr(t, err, nil)
	return b
}

func roomyTotal(build maker) maker {
	return func(t tester, capacity int64, opts ...bulkhead.Option) *bulkhead.Bulkhead {
		return build(t, capacity, append([]bulkhead.Option{bulkhead.WithTotal(1000)}, opts...)...)
	}
}

var (
	bothTables = map[string]maker{"fixed": lettered, "keyed": keyed}
	// A total changes the path of every call, even if it is never reached.
	allKinds = map[string]maker{
		"fixed": lettered, "fixed with total": roomyTotal(lettered),
		"keyed": keyed, "keyed with total": roomyTotal(keyed),
	}
)

// inBubbles runs a test on each kind of bulkhead, under synctest.
func inBubbles(t *testing.T, kinds map[string]maker, test func(*testing.T, maker)) {
	for name, build := range kinds {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, build) })
		})
	}
}

func wantErr(t tester, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func wantLoad(t tester, b *bulkhead.Bulkhead, active int64, pending int) {
	t.Helper()
	if s := b.Snapshot(); s.Active != active || s.Pending != pending {
		t.Fatalf("got %+v, want %d active and %d pending", s, active, pending)
	}
}

// wantIdle also finds units and keys that the sum does not show.
func wantIdle(t tester, b *bulkhead.Bulkhead) {
	t.Helper()
	wantLoad(t, b, 0, 0)
	for _, part := range b.Partitions() {
		if part.Active != 0 || part.Key != "" {
			t.Fatalf("an idle bulkhead has the partition %+v", part)
		}
	}
	wantErr(t, b.Drain(ended()), nil)
}

func ended() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

func hold(t tester, b *bulkhead.Bulkhead, key string, weight int64) *bulkhead.Permit {
	t.Helper()
	permit, err := b.TryAcquireN(key, weight)
	wantErr(t, err, nil)
	return permit
}

func wantRefused(t tester, b *bulkhead.Bulkhead, key string, weight int64, want error) {
	t.Helper()
	permit, err := b.TryAcquireN(key, weight)
	wantErr(t, err, want)
	if permit != nil {
		t.Fatalf("got a permit as well as %v", err)
	}
}

// A caller is a blocking call on a goroutine of its own, in a bubble.
type caller struct {
	cancel context.CancelFunc
	done   atomic.Bool
	permit interface{ Release() }
	err    error
}

func launch(ctx context.Context, call func(context.Context, *caller)) *caller {
	c := new(caller)
	go func() {
		call(ctx, c)
		c.done.Store(true)
	}()
	synctest.Wait()
	return c
}

func cancellable(call func(context.Context, *caller)) *caller {
	ctx, cancel := context.WithCancel(context.Background())
	c := launch(ctx, call)
	c.cancel = cancel
	return c
}

func acquiring(b *bulkhead.Bulkhead, key string, weight int64) func(context.Context, *caller) {
	return func(ctx context.Context, c *caller) { c.permit, c.err = b.AcquireN(ctx, key, weight) }
}

func start(b *bulkhead.Bulkhead, key string, weight int64) *caller {
	return cancellable(acquiring(b, key, weight))
}

func startDrain(b *bulkhead.Bulkhead) *caller {
	return cancellable(func(ctx context.Context, c *caller) { c.err = b.Drain(ctx) })
}

func (c *caller) waits(t tester) *caller {
	t.Helper()
	if synctest.Wait(); c.done.Load() {
		t.Fatalf("the call returned %v, want it to wait", c.err)
	}
	return c
}

func (c *caller) returns(t tester, want error) *caller {
	t.Helper()
	if synctest.Wait(); !c.done.Load() {
		t.Fatalf("the call waits, want it to return %v", want)
	}
	wantErr(t, c.err, want)
	return c
}

// A trap is a context that never ends. Once set, it stops the next caller of Err
// or of Done until resume, which holds a call at a chosen point.
type trap struct {
	context.Context
	inErr, inDone atomic.Bool
	resume        chan struct{}
}

func newTrap() *trap { return &trap{Context: context.Background(), resume: make(chan struct{})} }

func (c *trap) Err() error {
	if c.inErr.Swap(false) {
		<-c.resume
	}
	return nil
}

func (c *trap) Done() <-chan struct{} {
	if c.inDone.Swap(false) {
		<-c.resume
	}
	return nil
}

func nothing(context.Context) error { return nil }
