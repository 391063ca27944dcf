package permitgate_test

import (
	"context"
	"errors"
	"log"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/telemetry"
)

// A refusalLog is an observer that keeps every refusal.
type refusalLog struct {
	mu     sync.Mutex
	events []permitgate.RefuseEvent
}

func (l *refusalLog) option() permitgate.Option {
	return permitgate.WithObserver(permitgate.Observer{OnRefuse: func(e permitgate.RefuseEvent) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.events = append(l.events, e)
	}})
}

// take returns the refusals since it was last called.
func (l *refusalLog) take() (events []permitgate.RefuseEvent) {
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	events, l.events = l.events, nil
	return events
}

func (l *refusalLog) wantOne(t *testing.T, want permitgate.RefuseEvent) {
	t.Helper()
	if got := l.take(); len(got) != 1 || got[0] != want {
		t.Errorf("got %+v, want only %+v", got, want)
	}
}

// startAtOnce fails the test if the call is refused or delayed.
func startAtOnce(ctx context.Context, t *testing.T, l permitgate.Limiter, r permitgate.Request) *permitgate.Permit {
	t.Helper()
	began := time.Now()
	got, permit, err := permitgate.Acquire(ctx, l, r)
	if err != nil || got != ctx || time.Since(began) > 0 {
		t.Fatalf("got %v and the context %v after %v", err, got, time.Since(began))
	}
	return permit
}

func wantUse(t *testing.T, l permitgate.Leveler, active int64, pending int) {
	t.Helper()
	synctest.Wait()
	if got := l.Levels(); got.Active != active || got.Pending != pending {
		t.Errorf("%d are active and %d wait, want %d and %d", got.Active, got.Pending, active, pending)
	}
}

var oneUnit permitgate.Request

func TestADryRunMarksItsRefusalsAndNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refusals refusalLog
		gate := newGate(t, 1, permitgate.WithQueueCapacity(0), refusals.option())
		dry, request := permitgate.DryRun(gate), permitgate.Request{Key: "acme", Route: "search"}
		defer startAtOnce(t.Context(), t, dry, request).Release()
		must(t, dry.Screen(request))
		startAtOnce(t.Context(), t, dry, request).Release()
		want := permitgate.RefuseEvent{Weight: 1, Err: permitgate.ErrQueueFull, Key: "acme", Route: "search", DryRun: true}
		refusals.wantOne(t, want)
		wantEqual(t, "levels", dry.Levels(), permitgate.Levels{Capacity: 1, Active: 1, DryRun: true})

		want.DryRun = false
		_, _ = gate.Enter(t.Context(), request)
		refusals.wantOne(t, want)

		dry.Enforce(true)
		_, err := dry.Enter(t.Context(), request)
		wantEqual(t, "Enter", err, permitgate.ErrQueueFull)
		refusals.wantOne(t, want)
		wantEqual(t, "Screen", dry.Screen(request), permitgate.ErrQueueFull)
		wantEqual(t, "levels", dry.Levels(), permitgate.Levels{Capacity: 1, Active: 1})
	})
}

func TestADryRunAdmitsWhateverTheLimiterObjectsTo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refusals refusalLog
		gate := newGate(t, 1, refusals.option())
		dry := permitgate.DryRun(gate)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		startAtOnce(ended, t, dry, oneUnit).Release()
		startAtOnce(t.Context(), t, dry, permitgate.Request{Weight: -1}).Release()
		startAtOnce(t.Context(), t, dry, permitgate.Request{Weight: 2}).Release()
		gate.Close()
		startAtOnce(t.Context(), t, dry, oneUnit).Release()
		var outcomes []string
		for _, e := range refusals.take() {
			outcomes = append(outcomes, permitgate.OutcomeOf(e.Err))
		}
		wantEqual(t, "outcomes", strings.Join(outcomes, " "), "canceled invalid_weight too_heavy closed")
	})
}

func TestADryRunOfNothingIsAMistakeFromTheStart(t *testing.T) {
	for _, l := range []permitgate.Limiter{nil, (*permitgate.Gate)(nil), permitgate.Chain(newGate(t, 1), nil)} {
		if _, err := permitgate.DryRun(l).Enter(t.Context(), oneUnit); !errors.Is(err, permitgate.ErrInvalidConfig) {
			t.Errorf("%T: got %v", l, err)
		}
	}
}

func TestOneCallerInALoopIsNeverPredictedToMeetItself(t *testing.T) {
	slot, err := permitgate.NewCap(1)
	must(t, err)
	var refusals atomic.Int64
	observed, err := telemetry.Observe(slot, permitgate.Observer{OnRefuse: func(permitgate.RefuseEvent) { refusals.Add(1) }})
	must(t, err)
	dry := permitgate.DryRun(observed)
	for range 2000 {
		must(t, permitgate.Run(t.Context(), dry, oneUnit, func(context.Context) error { return nil }))
	}
	wantEqual(t, "refusals", refusals.Load(), 0)
	wantEqual(t, "levels", dry.Levels(), permitgate.Levels{Capacity: 1, DryRun: true})
}

func TestALateStandInCopiesTheRealCallAsMuchLaterAsItWaited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := make(chan error, 2)
		gate := newGate(t, 4, permitgate.WithRegulator(permitgate.Regulator{
			Finish: func(_ permitgate.Request, _ permitgate.Admission, result error) { results <- result },
		}))
		dry, all := permitgate.DryRun(gate), permitgate.Request{Weight: 4}
		first, second := startAtOnce(t.Context(), t, dry, all), startAtOnce(t.Context(), t, dry, all)
		first.Shrink(3)
		time.Sleep(time.Second)
		second.Shrink(1)
		time.Sleep(time.Second)
		second.Finish(errBoom)
		time.Sleep(time.Minute)
		wantUse(t, dry, 3, 1)

		first.Finish(nil)
		for _, active := range []int64{4, 1, 0} {
			wantUse(t, dry, active, 0)
			time.Sleep(time.Second - time.Nanosecond)
			wantUse(t, dry, active, 0)
			time.Sleep(time.Nanosecond)
		}
		wantEqual(t, "results", [2]error{<-results, <-results}, [2]error{nil, errBoom})
	})
}

func TestManyShrinksNeverBlockTheRealCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dry, all := permitgate.DryRun(newGate(t, 100)), permitgate.Request{Weight: 100}
		first, second := startAtOnce(t.Context(), t, dry, all), startAtOnce(t.Context(), t, dry, all)
		for weight := range int64(100) {
			second.Shrink(99 - weight)
		}
		second.Release()
		first.Release()
		wantUse(t, dry, 0, 0)
	})
}

func TestAStandInLeavesTheQueueWhenItsCallerWouldHave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refusals refusalLog
		dry := permitgate.DryRun(newGate(t, 1, refusals.option()))
		defer startAtOnce(t.Context(), t, dry, oneUnit).Release()

		served, cancel := context.WithTimeout(t.Context(), time.Second)
		startAtOnce(served, t, dry, oneUnit).Finish(nil)
		cancel()
		wantUse(t, dry, 1, 1)
		time.Sleep(time.Second)
		refusals.wantOne(t, permitgate.RefuseEvent{Weight: 1, Wait: time.Second, Err: context.DeadlineExceeded, DryRun: true})

		abandoned, cancel := context.WithCancel(t.Context())
		permit := startAtOnce(abandoned, t, dry, oneUnit)
		cancel()
		permit.Finish(abandoned.Err())
		refusals.wantOne(t, permitgate.RefuseEvent{Weight: 1, Err: context.Canceled, DryRun: true})
	})
}

func TestEnforcingKeepsOnlyTheUnitsOfWorkThatIsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dry := permitgate.DryRun(newGate(t, 3))
		var calls []*permitgate.Permit
		for range 7 {
			calls = append(calls, startAtOnce(t.Context(), t, dry, oneUnit))
		}
		time.Sleep(time.Hour)
		for _, i := range []int{0, 1, 3, 5} {
			calls[i].Release()
		}
		wantUse(t, dry, 3, 2) // 2, 3 and 4 hold units, though the work of 3 is over

		dry.Enforce(true)
		wantUse(t, dry, 2, 0)
		newcomer := startAtOnce(t.Context(), t, dry, oneUnit)
		go func() { _ = permitgate.Run(t.Context(), dry, oneUnit, func(context.Context) error { return nil }) }()
		calls[6].Release() // it has no units to give
		wantUse(t, dry, 3, 1)

		dry.Enforce(false)
		startAtOnce(t.Context(), t, dry, oneUnit).Release()
		wantUse(t, dry, 3, 2)
		dry.Enforce(true)
		for _, p := range append(calls, newcomer) {
			p.Release()
		}
		wantUse(t, dry, 0, 0)
	})
}

func TestSwitchingUnderLoadLeaksNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dry := permitgate.DryRun(newGate(t, 2, permitgate.WithQueueCapacity(4)))
		var callers sync.WaitGroup
		for i := range 12 {
			callers.Go(func() {
				for round := range 100 {
					if i < 2 {
						dry.Enforce(round%2 == 0)
					}
					_, permit, _ := permitgate.Acquire(t.Context(), dry, oneUnit)
					time.Sleep(time.Duration(i%3) * time.Millisecond)
					permit.Release()
				}
			})
		}
		callers.Wait()
		dry.Enforce(true)
		wantUse(t, dry, 0, 0)
	})
}

func TestStandInsAreBoundedBehindAHolderThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refusals refusalLog
		dry := permitgate.DryRun(newGate(t, 1, refusals.option()))
		defer startAtOnce(t.Context(), t, dry, oneUnit).Release()
		for range 4096 + 1 {
			startAtOnce(t.Context(), t, dry, oneUnit).Release()
		}
		wantUse(t, dry, 1, 4096)
		refusals.wantOne(t, permitgate.RefuseEvent{Weight: 1, Err: permitgate.ErrQueueFull, DryRun: true})
		dry.Enforce(true)
		wantUse(t, dry, 1, 0)
	})
}

func TestALimiterThatIgnoresItsContextCostsAMillisecondAndBoundedGoroutines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := make(chan struct{})
		defer close(never)
		dry := permitgate.DryRun(limiterFunc(func(context.Context, permitgate.Request) (permitgate.Grant, error) {
			<-never
			return permitgate.Grant{}, errBoom
		}))
		before, longest := runtime.NumGoroutine(), time.Duration(0)
		for range 8500 {
			began := time.Now()
			must(t, permitgate.Run(t.Context(), dry, oneUnit, func(context.Context) error { return nil }))
			longest = max(longest, time.Since(began))
		}
		wantEqual(t, "the longest pause", longest, time.Millisecond)
		synctest.Wait()
		wantAtMost(t, "goroutines", float64(runtime.NumGoroutine()-before), 8192+50)
	})
}

// A pacedGate sleeps before it enters its gate, whose other methods it has by embedding.
type pacedGate struct{ *permitgate.Gate }

func (g pacedGate) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	time.Sleep(time.Second)
	return g.Gate.Enter(ctx, r)
}

// A pacedWrapper does the same, and names the gate by Unwrap.
type pacedWrapper struct{ permitgate.Limiter }

func (w pacedWrapper) Unwrap() []permitgate.Limiter {
	return []permitgate.Limiter{w.Limiter.(pacedGate).Gate}
}

func TestAUsersLimiterThatBlocksAroundAGateCostsAMillisecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paced := pacedGate{newGate(t, 4)}
		for _, l := range []permitgate.Limiter{paced, &paced, pacedWrapper{paced}, permitgate.Chain(newGate(t, 1), paced)} {
			began := time.Now()
			must(t, permitgate.Run(t.Context(), permitgate.DryRun(l), oneUnit, func(context.Context) error { return nil }))
			if pause := time.Since(began); pause != time.Millisecond {
				t.Errorf("%T delayed the call by %v", l, pause)
			}
		}
		time.Sleep(time.Second)
		wantUse(t, paced, 0, 0)
	})
}

func TestADryRunCancelsNobodyAndPassesOnTheCallersValues(t *testing.T) {
	type key struct{}
	synctest.Test(t, func(t *testing.T) {
		seen := make(chan any, 1)
		dry := permitgate.DryRun(limiterFunc(func(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
			seen <- ctx.Value(key{})
			revoked, cancel := context.WithCancel(ctx)
			cancel()
			return permitgate.Grant{Context: revoked}, nil
		}))
		startAtOnce(context.WithValue(t.Context(), key{}, "mine"), t, dry, oneUnit).Release()
		wantEqual(t, "the value", <-seen, "mine")
	})
}

func TestAnObserversPanicInADryRunIsLoggedAndLeaksNothing(t *testing.T) {
	var logged strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	for name, observer := range map[string]permitgate.Observer{
		"admit":   {OnAdmit: func(permitgate.AdmitEvent) { panic("admit") }},
		"release": {OnRelease: func(permitgate.ReleaseEvent) { panic("release") }},
	} {
		inBubble(t, name, func(t *testing.T) {
			dry := permitgate.DryRun(newGate(t, 1, permitgate.WithObserver(observer)))
			first, second := startAtOnce(t.Context(), t, dry, oneUnit), startAtOnce(t.Context(), t, dry, oneUnit)
			first.Release()
			second.Release()
			wantUse(t, dry, 0, 0)
			wantEqual(t, "panics logged", strings.Count(logged.String(), "panic in a dry run: "+name), 2)
		})
	}
}

func TestASelfTuningLimitDoesNotCollapseInADryRunAndBindsOnceEnforced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tuned, err := adaptive.New(adaptive.WithMaxWait(time.Second))
		must(t, err)
		observed, err := telemetry.Observe(tuned, permitgate.Observer{})
		must(t, err)
		dry := permitgate.DryRun(permitgate.Chain(newGate(t, 1000), observed))
		if !dry.Learns() || dry.MaxWait() != time.Second {
			t.Errorf("Learns is %v and MaxWait %v", dry.Learns(), dry.MaxWait())
		}

		// The backend serves 4 calls in 10 ms, and more only slow each other down.
		var inFlight atomic.Int64
		load := func(callers int) (mostWaiting int) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			var all sync.WaitGroup
			for range callers {
				all.Go(func() {
					for ctx.Err() == nil {
						_ = permitgate.Run(ctx, dry, oneUnit, func(context.Context) error {
							defer inFlight.Add(-1)
							time.Sleep(time.Duration(max(inFlight.Add(1), 4)) * 10 * time.Millisecond / 4)
							return nil
						})
					}
				})
			}
			for range 500 {
				time.Sleep(10 * time.Millisecond)
				mostWaiting = max(mostWaiting, tuned.Levels().Pending)
			}
			cancel()
			all.Wait()
			return mostWaiting
		}
		load(2)
		wantEqual(t, "waiters in the dry run", load(100), 0)
		dry.Enforce(true)
		load(2)
		if load(100) == 0 {
			t.Error("nobody waits once it is enforced")
		}
	})
}
