package permitgate_test

import (
	"context"
	"regexp"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate"
)

// actors returns the goroutine profile's record of each goroutine that runs the
// gate's code and none of the tests'.
func actors(t *testing.T) []string {
	t.Helper()
	return slices.DeleteFunc(goroutineRecords(t), func(record string) bool {
		return !strings.Contains(record, module) || strings.Contains(record, module+"_test.")
	})
}

func goroutineRecords(t *testing.T) []string {
	t.Helper()
	synctest.Wait()
	var profile strings.Builder
	must(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	return strings.Split(profile.String(), "\n\n")
}

func goroutinesCreated() uint64 {
	sample := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func TestUncontendedCallsAndRefusalsStartNoGoroutine(t *testing.T) {
	runtime.GC() // the first collection starts the runtime's workers
	before := goroutinesCreated()

	g := newGate(t, 3, permitgate.WithQueueCapacity(0), permitgate.WithMaxWait(time.Second))
	p, err := g.AcquireN(t.Context(), 2)
	must(t, err)
	must(t, g.Do(t.Context(), func(context.Context) error { return nil }))
	hold(t, g, 1)
	wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
	wantRefusal(t, permitgate.ErrQueueFull)(g.Acquire(t.Context()))
	p.Release()
	g.Release(1)
	must(t, g.Drain(t.Context()))
	wantCounts(t, g, counts{available: 3})

	c := newCap(t, 1)
	must(t, c.Admit())
	wantError(t, c.Admit(), permitgate.ErrOverloaded)
	c.Release()

	wantEqual(t, "goroutines started", goroutinesCreated()-before, 0)
}

func TestRule12GateOwnsOneGoroutineWhileCallersWaitAndNoneAfterwards(t *testing.T) {
	for name, endWaits := range map[string]func(*permitgate.Gate, context.CancelFunc){
		"release":    func(g *permitgate.Gate, _ context.CancelFunc) { g.Release(3) },
		"cancel":     func(_ *permitgate.Gate, cancel context.CancelFunc) { cancel() },
		"max wait":   func(*permitgate.Gate, context.CancelFunc) { time.Sleep(time.Second) },
		"reset":      func(g *permitgate.Gate, _ context.CancelFunc) { _ = g.Reset() },
		"growth":     func(g *permitgate.Gate, _ context.CancelFunc) { _ = g.Resize(6) },
		"switch off": func(g *permitgate.Gate, _ context.CancelFunc) { _ = g.Resize(0) },
		"close":      func(g *permitgate.Gate, _ context.CancelFunc) { g.Close() },
	} {
		inBubble(t, name, func(t *testing.T) {
			g := newGate(t, 3, permitgate.WithMaxWait(time.Second))
			hold(t, g, 3)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			for range 3 {
				enqueueWith(ctx, t, g, 1)
			}
			running := actors(t)
			wantEqual(t, "kinds of goroutine while callers wait", len(running), 1)
			wantEqual(t, "there is only one", regexp.MustCompile(`(?m)^1 @`).MatchString(running[0]), true)

			endWaits(g, cancel)
			wantEqual(t, "goroutines afterwards", len(actors(t)), 0)
		})
	}
}

func TestRule16GoleakFindsNothingOnceNoCallerWaits(t *testing.T) {
	g := newGate(t, 2)
	burst(t, g, 20)
	hold(t, g, 1)
	wantError(t, g.Drain(deadContext()), context.Canceled)
	goleak.VerifyNone(t)
}

func TestActorDoesNotKeepTheProfileLabelsOfTheCallerThatStartedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const label = `"tenant":"first"`
		g := newGate(t, 1)
		hold(t, g, 1)
		pprof.Do(t.Context(), pprof.Labels("tenant", "first"), func(ctx context.Context) { enqueueWith(ctx, t, g, 1) })

		wantEqual(t, "the waiter has its label", strings.Contains(strings.Join(goroutineRecords(t), ""), label), true)
		running := actors(t)
		wantEqual(t, "actors", len(running), 1)
		wantEqual(t, "the actor has the label", strings.Contains(running[0], label), false)
	})
}

// A spy is a context and an error that notes which goroutines run its methods.
type spy struct {
	ctx     context.Context
	callers sync.Map // the goroutines that the test knows
	ran     sync.Map // the name of each piece of user code that has run
	t       *testing.T
}

func (s *spy) note(code string) {
	s.ran.Store(code, true)
	if _, known := s.callers.Load(goroutineID()); !known {
		s.t.Errorf("%s ran on a goroutine of the gate's:\n%s", code, debug.Stack())
	}
}

func (s *spy) Deadline() (time.Time, bool) { s.note("Deadline"); return s.ctx.Deadline() }
func (s *spy) Done() <-chan struct{}       { s.note("Done"); return s.ctx.Done() }
func (s *spy) Err() error                  { s.note("Err"); return s.ctx.Err() }
func (s *spy) Value(key any) any           { s.note("Value"); return s.ctx.Value(key) }
func (s *spy) Error() string               { s.note("Error"); return "spy" }
func (s *spy) Is(error) bool               { s.note("Is"); return false }
func (s *spy) Unwrap() error               { s.note("Unwrap"); return nil }

func TestUserCodeRunsOnlyOnCallersGoroutines(t *testing.T) {
	for name, endWaits := range map[string]func(*permitgate.Gate, *spy, context.CancelFunc){
		"release":  func(g *permitgate.Gate, _ *spy, _ context.CancelFunc) { g.Release(2) },
		"cancel":   func(_ *permitgate.Gate, _ *spy, cancel context.CancelFunc) { cancel() },
		"max wait": func(*permitgate.Gate, *spy, context.CancelFunc) { time.Sleep(time.Second) },
		"reset":    func(g *permitgate.Gate, s *spy, _ context.CancelFunc) { _ = g.Reset(permitgate.WithReason(s)) },
		"shrink":   func(g *permitgate.Gate, _ *spy, _ context.CancelFunc) { _ = g.Resize(1) },
		"close":    func(g *permitgate.Gate, _ *spy, _ context.CancelFunc) { g.Close() },
	} {
		inBubble(t, name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			s := &spy{ctx: ctx, t: t}
			s.callers.Store(goroutineID(), true)
			g := newGate(t, 2, permitgate.WithMaxWait(time.Second), permitgate.WithObserver(permitgate.Observer{
				OnAdmit:   func(permitgate.AdmitEvent) { s.note("OnAdmit") },
				OnRefuse:  func(permitgate.RefuseEvent) { s.note("OnRefuse") },
				OnRelease: func(permitgate.ReleaseEvent) { s.note("OnRelease") },
			}))
			p := hold(t, g, 2)

			var callers sync.WaitGroup
			for weight := range int64(3) {
				callers.Go(func() {
					s.callers.Store(goroutineID(), true)
					if weight == 0 {
						_ = g.Drain(s)
					} else {
						_ = g.DoN(s, weight, func(context.Context) error { s.note("fn"); return nil })
					}
				})
			}
			synctest.Wait()
			wantEqual(t, "Pending", g.Pending(), 2)
			endWaits(g, s, cancel)
			synctest.Wait()
			p.Release()
			callers.Wait()

			for _, code := range []string{"Done", "Err", "OnAdmit", "OnRelease"} {
				_, ran := s.ran.Load(code)
				wantEqual(t, code+" ran", ran, true)
			}
		})
	}
}
