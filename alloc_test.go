package permitgate_test

import (
	"context"
	"math"
	"runtime"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
)

// wantNoAllocs counts over one run of many calls, since AllocsPerRun rounds
// down and would hide an allocation made by most calls but not all.
func wantNoAllocs(t *testing.T, what string, call func()) {
	t.Helper()
	const calls = 1000
	total := testing.AllocsPerRun(1, func() {
		for range calls {
			call()
		}
	})
	// The count is the whole process's, so it can include a few of the runtime's.
	if total >= calls/100 {
		t.Errorf("%s: %v allocations in %d calls, want none", what, total, calls)
	}
}

func TestUncontendedCallsAllocateNothing(t *testing.T) {
	onceContended := newGate(t, 4)
	burst(t, onceContended, 4)
	resized := newGate(t, 1)
	must(t, resized.Resize(4))

	for name, g := range map[string]*permitgate.Gate{
		"plain":          newGate(t, 4),
		"largest":        newGate(t, math.MaxInt64),
		"once contended": onceContended,
		"resized":        resized,
		"every option": newGate(t, 8, permitgate.WithQueueCapacity(1), permitgate.WithInitialTokens(4),
			permitgate.WithMaxBypass(0), permitgate.WithMaxWait(time.Second)),
		"observed": newGate(t, 4, permitgate.WithObserver(permitgate.Observer{
			OnAdmit: func(permitgate.AdmitEvent) {}, OnRelease: func(permitgate.ReleaseEvent) {},
		})),
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			for form, call := range map[string]func(){
				"Acquire":     func() { p, err := g.Acquire(ctx); must(t, err); p.Release() },
				"AcquireN":    func() { p, err := g.AcquireN(ctx, 3); must(t, err); p.Release() },
				"TryAcquire":  func() { p, err := g.TryAcquire(); must(t, err); p.Release() },
				"TryAcquireN": func() { p, err := g.TryAcquireN(3); must(t, err); p.Release() },
				"deferred":    func() { p, err := g.Acquire(ctx); must(t, err); defer p.Release() },
				"twice":       func() { p, err := g.Acquire(ctx); must(t, err); p.Release(); p.Release() },
				"bare":        func() { _, err := g.AcquireN(ctx, 3); must(t, err); g.Release(3) },
				"Do": func() {
					err := errBoom
					_ = g.Do(ctx, func(context.Context) error { err = nil; return nil })
					must(t, err)
				},
				"DoN":        func() { must(t, g.DoN(ctx, 3, func(context.Context) error { return nil })) },
				"Snapshot":   func() { _, _ = g.Snapshot(), g.IsFull() },
				"idle Drain": func() { must(t, g.Drain(ctx)) },
			} {
				wantNoAllocs(t, form, call)
			}
		})
	}
}

func TestRunAndAcquireAllocateNothingThroughAWrapperOrAChain(t *testing.T) {
	limiters := map[string]permitgate.Limiter{
		"gate":    newGate(t, 1),
		"cap":     newCap(t, 1),
		"wrapped": struct{ permitgate.Limiter }{newGate(t, 1)},
	}
	if !raceDetector { // under which sync.Pool drops items on purpose
		limiters["chain"] = permitgate.Chain(newGate(t, 1), newCap(t, 1), newGate(t, 1))
	}
	ctx, request := t.Context(), permitgate.Request{Key: "key", Route: "route"}
	for name, l := range limiters {
		wantNoAllocs(t, "Run on "+name, func() {
			must(t, permitgate.Run(ctx, l, request, func(context.Context) error { return nil }))
		})
		wantNoAllocs(t, "Acquire on "+name, func() {
			_, p, err := permitgate.Acquire(ctx, l, request)
			must(t, err)
			p.Release()
		})
	}
}

func TestRefusalsForLoadAllocateNothing(t *testing.T) {
	for _, c := range []struct {
		name           string
		waiters        int
		held, capacity int64
		acquire        error
	}{
		{"nobody waits", 0, 4, 4, permitgate.ErrQueueFull},
		{"waiters queued", 3, 4, 4, permitgate.ErrQueueFull},
		{"long queue", 600, 4, 4, permitgate.ErrQueueFull},
		{"bypass bound reached", 3, 1, 4, permitgate.ErrQueueFull},
		{"shrunk", 0, 4, 2, permitgate.ErrQueueFull},
		{"switched off", 0, 1, 0, permitgate.ErrUnavailable},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			ctx := t.Context()
			g := newGate(t, 4, permitgate.WithQueueCapacity(c.waiters), permitgate.WithMaxBypass(0))
			hold(t, g, c.held)
			must(t, g.Resize(c.capacity))
			for range c.waiters {
				enqueue(t, g, 4)
			}

			work := func(context.Context) error { return nil }
			wantNoAllocs(t, "TryAcquire", func() { _, err := g.TryAcquire(); wantError(t, err, permitgate.ErrUnavailable) })
			wantNoAllocs(t, "TryAcquireN", func() { _, err := g.TryAcquireN(2); wantError(t, err, permitgate.ErrUnavailable) })
			wantNoAllocs(t, "Acquire", func() { _, err := g.Acquire(ctx); wantEqual(t, "error", err, c.acquire) })
			wantNoAllocs(t, "AcquireN", func() { _, err := g.AcquireN(ctx, 2); wantEqual(t, "error", err, c.acquire) })
			wantNoAllocs(t, "Do", func() { wantEqual(t, "error", g.Do(ctx, work), c.acquire) })
			wantNoAllocs(t, "DoN", func() { wantEqual(t, "error", g.DoN(ctx, 2, work), c.acquire) })
		})
	}
}

func TestCapAllocatesNothing(t *testing.T) {
	c := newCap(t, 1)
	work := func() error { return nil }
	wantNoAllocs(t, "Admit and Release", func() { must(t, c.Admit()); c.Release() })
	wantNoAllocs(t, "Do", func() { must(t, c.Do(work)) })

	must(t, c.Admit())
	full := c.Admit()
	wantError(t, full, permitgate.ErrOverloaded)
	wantNoAllocs(t, "refused Admit", func() { wantEqual(t, "error", c.Admit(), full) })
	wantNoAllocs(t, "refused Do", func() { wantEqual(t, "error", c.Do(work), full) })
}

func TestSustainedContentionAllocatesLessThanOnceInTenOperations(t *testing.T) {
	if raceDetector {
		t.Skip("sync.Pool drops items on purpose under the race detector")
	}
	const callers, rounds = 64, 1000
	for name, g := range map[string]*permitgate.Gate{
		"capacity 1":   newGate(t, 1),
		"capacity 8":   newGate(t, 8),
		"strict FIFO":  newGate(t, 8, permitgate.WithMaxBypass(0)),
		"bounded wait": newGate(t, 8, permitgate.WithMaxWait(time.Hour), permitgate.WithQueueCapacity(callers)),
	} {
		t.Run(name, func(t *testing.T) {
			ctx := t.Context()
			// Not AllocsPerRun, which would leave the callers one processor.
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			together(callers, func(int) {
				for range rounds {
					p, err := g.Acquire(ctx)
					if err != nil {
						t.Error(err)
					}
					runtime.Gosched()
					p.Release()
				}
			})
			runtime.ReadMemStats(&after)
			wantAtMost(t, "allocations per operation", float64(after.Mallocs-before.Mallocs)/(callers*rounds), 0.1)
		})
	}
}
