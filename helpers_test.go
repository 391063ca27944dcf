package permitgate_test

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate"
)

const module = "github.com/permitgate/permitgate"

var errBoom = errors.New("boom")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// inBubble runs a subtest in a synctest bubble of its own.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// newGate never closes the gate, so every test also shows that none has to be.
func newGate(t *testing.T, capacity int64, opts ...permitgate.Option) *permitgate.Gate {
	t.Helper()
	g, err := permitgate.New(capacity, opts...)
	must(t, err)
	return g
}

// hold takes units that must be free.
func hold(t *testing.T, g *permitgate.Gate, weight int64) *permitgate.Permit {
	t.Helper()
	p, err := g.TryAcquireN(weight)
	must(t, err)
	return p
}

// A waiter is an acquire on its own goroutine, inside a bubble. It leaves when
// the test ends.
type waiter struct {
	cancel context.CancelFunc
	done   chan struct{}
	permit *permitgate.Permit
	err    error
}

// enqueue starts an acquire that must have to wait.
func enqueue(t *testing.T, g *permitgate.Gate, weight int64) *waiter {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	w := enqueueWith(ctx, t, g, weight)
	w.cancel = cancel
	return w
}

func enqueueWith(ctx context.Context, t *testing.T, g *permitgate.Gate, weight int64) *waiter {
	t.Helper()
	w := &waiter{done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.permit, w.err = g.AcquireN(ctx, weight)
	}()
	w.waits(t)
	return w
}

func (w *waiter) returned() bool {
	synctest.Wait()
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

func (w *waiter) waits(t *testing.T) {
	t.Helper()
	if w.returned() {
		t.Fatalf("the call should be waiting, but returned error %v", w.err)
	}
}

func (w *waiter) succeeds(t *testing.T) *permitgate.Permit {
	t.Helper()
	if !w.returned() {
		t.Fatal("the call should have succeeded, but still waits")
	}
	must(t, w.err)
	return w.permit
}

func (w *waiter) fails(t *testing.T, targets ...error) {
	t.Helper()
	if !w.returned() {
		t.Fatalf("the call should have failed with %v, but still waits", targets)
	}
	wantRefusal(t, targets...)(w.permit, w.err)
}

type counts struct {
	available, active, withheld int64
	pending                     int
}

// wantCounts checks a gate at rest, through its snapshot and its accessors.
func wantCounts(t *testing.T, g *permitgate.Gate, want counts) {
	t.Helper()
	s := g.Snapshot()
	wantEqual(t, "snapshot", counts{s.Available, s.Active, s.Withheld, s.Pending}, want)
	wantEqual(t, "accessors", counts{g.Available(), g.Active(), s.Withheld, g.Pending()}, want)
	wantEqual(t, "snapshot's capacity", s.Capacity, want.available+want.active)
	wantEqual(t, "Capacity", g.Capacity(), s.Capacity)
}

// wantRefusal returns a check for the two results of an acquire or a try.
func wantRefusal(t *testing.T, targets ...error) func(*permitgate.Permit, error) {
	return func(p *permitgate.Permit, err error) {
		t.Helper()
		wantError(t, err, targets...)
		wantEqual(t, "permit of a failed call", p, nil)
	}
}

// wantError also holds a context's error to being unwrapped.
func wantError(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("error is %v, want a match for %q", err, target)
		}
		if target == context.Canceled || target == context.DeadlineExceeded {
			wantEqual(t, "unwrapped error", err, target)
		}
	}
}

func wantMessage(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Fatalf("message %q lacks %q", err, part)
		}
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantAtMost(t *testing.T, what string, got, limit float64) {
	t.Helper()
	t.Logf("%s: %.3f", what, got)
	if got > limit {
		t.Errorf("%s: got %.3f, want at most %v", what, got, limit)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func deadContext() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}

// An abruptExit is a way for user code not to return.
type abruptExit struct {
	name      string
	now       func()
	recovered any
}

var abruptExits = []abruptExit{{"panic", func() { panic(errBoom) }, errBoom}, {"Goexit", runtime.Goexit, nil}}

// ends runs fn on its own goroutine, and checks that it ends by this exit.
func (e abruptExit) ends(t *testing.T, fn func()) {
	t.Helper()
	returned, recovered := false, make(chan any)
	go func() {
		defer func() { recovered <- recover() }()
		fn()
		returned = true
	}()
	wantEqual(t, "recovered", <-recovered, e.recovered)
	wantEqual(t, "returned", returned, false)
}

// together runs fn(0) to fn(n-1) at once, and waits for them.
func together(n int, fn func(i int)) {
	var wg sync.WaitGroup
	start := make(chan struct{})
	for i := range n {
		wg.Go(func() {
			<-start
			fn(i)
		})
	}
	close(start)
	wg.Wait()
}

// burst queues callers behind a holder of the whole gate, and lets them through.
func burst(t *testing.T, g *permitgate.Gate, callers int) {
	t.Helper()
	p := hold(t, g, g.Capacity())
	var wg sync.WaitGroup
	for range callers {
		wg.Go(func() {
			if err := g.Do(t.Context(), func(context.Context) error { return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	for g.Pending() < callers && !t.Failed() {
		runtime.Gosched()
	}
	p.Release()
	wg.Wait()
}

// goroutineID returns the start of this goroutine's stack dump: "goroutine 7".
func goroutineID() string {
	id, _, _ := strings.Cut(string(debug.Stack()), " [")
	return id
}
