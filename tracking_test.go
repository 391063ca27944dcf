package permitgate_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http/httptest"
	httppprof "net/http/pprof"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/testsupport/heaptest"
	"github.com/permitgate/permitgate/telemetry"
)

// wantHolders checks the weight and age of each, as in "2 for 1s".
func wantHolders(t *testing.T, holders []permitgate.Holder, want ...string) {
	t.Helper()
	var got []string
	for _, h := range holders {
		got = append(got, fmt.Sprint(h.Weight, " for ", h.Age))
	}
	wantEqual(t, "holders", strings.Join(got, ", "), strings.Join(want, ", "))
}

// profiled counts the permits in the profile whose stacks start in that test.
func profiled(t *testing.T, test string) (permits int) {
	t.Helper()
	var text strings.Builder
	must(t, pprof.Lookup("permitgate").WriteTo(&text, 1))
	_, records, _ := strings.Cut(text.String(), "\n")
	for record := range strings.SplitSeq(records, "\n\n") {
		if lines := strings.Split(record, "\n"); len(lines) > 1 && strings.Contains(lines[1], "_test."+test) {
			var n int
			_, err := fmt.Sscan(lines[0], &n)
			must(t, err)
			permits += n
		}
	}
	return permits
}

func TestHoldersAreListedOldestFirstUntilTheyRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 6, permitgate.WithTracking())
		first, second := hold(t, g, 2), hold(t, g, 1) // in one instant
		time.Sleep(time.Second)
		third := hold(t, g, 3)
		w := enqueue(t, g, 1)
		wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
		time.Sleep(time.Second)
		wantHolders(t, g.Holders(), "2 for 2s", "1 for 2s", "3 for 1s")

		second.Release()
		second.Release()
		fourth := w.succeeds(t)
		g.Close()
		wantHolders(t, g.Holders(), "2 for 2s", "3 for 1s", "1 for 0s")
		for _, p := range []*permitgate.Permit{first, fourth, third} {
			p.Release()
		}
		wantHolders(t, g.Holders())
	})
}

func TestAGateThatDoesNotTrackListsNobody(t *testing.T) {
	for _, g := range []*permitgate.Gate{newGate(t, 1), newGate(t, 1, permitgate.WithObserver(permitgate.Observer{}))} {
		hold(t, g, 1)
		wantHolders(t, g.Holders())
	}
}

func TestAHoldersStackStartsAtTheCallerInEveryCallShape(t *testing.T) {
	g, ctx := newGate(t, 1, permitgate.WithTracking()), t.Context()
	check := func(context.Context) error {
		top, _, _ := strings.Cut(g.Holders()[0].Stack, "\n")
		wantEqual(t, "innermost frame", top, module+"_test."+t.Name())
		wantEqual(t, "permits in the profile", profiled(t, t.Name()+"+"), 1)
		return nil
	}
	checkPermit := func(p *permitgate.Permit, err error) {
		must(t, err)
		must(t, check(ctx))
		p.Release()
	}
	checkPermit(g.Acquire(ctx))
	checkPermit(g.AcquireN(ctx, 1))
	checkPermit(g.TryAcquire())
	checkPermit(g.TryAcquireN(1))
	_, p, err := permitgate.Acquire(ctx, g, permitgate.Request{})
	checkPermit(p, err)
	must(t, g.Do(ctx, check))
	must(t, g.DoN(ctx, 1, check))
	must(t, permitgate.Run(ctx, g, permitgate.Request{}, check))
	observed, err := telemetry.Observe(g, permitgate.Observer{})
	must(t, err)
	must(t, permitgate.Run(ctx, observed, permitgate.Request{}, check))
	wantEqual(t, "permits in the profile", profiled(t, t.Name()), 0)
}

func TestADeepStackKeepsItsInnermost32Frames(t *testing.T) {
	g := newGate(t, 1, permitgate.WithTracking())
	var descend func(depth int)
	descend = func(depth int) {
		if depth > 0 {
			descend(depth - 1)
			return
		}
		t.Cleanup(hold(t, g, 1).Release)
	}
	descend(100)
	stack := g.Holders()[0].Stack
	wantEqual(t, "frames", strings.Count(stack, "\n\t"), 32)
	wantEqual(t, "starts at the caller", strings.HasPrefix(stack, module+"_test.hold\n"), true)
}

func TestAHolderPrintsItsKeyAsText(t *testing.T) {
	h := permitgate.Holder{Weight: 2, Age: time.Minute, Stack: "main.f\n\tmain.go:7\n"}
	wantEqual(t, "text", h.String(), "weight 2, held for 1m0s by\nmain.f\n\tmain.go:7\n")
	h.Key = "a\nb"
	wantEqual(t, "text", h.String(), "weight 2, key \"a\\nb\", held for 1m0s by\nmain.f\n\tmain.go:7\n")
}

func TestUnitsReturnedWithoutAPermitComeOffTheOldestHolders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 9, permitgate.WithTracking())
		oldest := hold(t, g, 2)
		time.Sleep(time.Second)
		hold(t, g, 3)
		time.Sleep(time.Second)
		hold(t, g, 4)

		g.Release(3) // the caller means those of the second permit
		wantHolders(t, g.Holders(), "2 for 1s", "4 for 0s")
		oldest.Release()
		wantHolders(t, g.Holders(), "4 for 0s")

		w := enqueue(t, g, 9)
		g.Release(100)
		defer w.succeeds(t).Release()
		wantHolders(t, g.Holders(), "9 for 0s")
	})
}

func TestTrackingChangesNoHoldThatObserversSee(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 3, permitgate.WithTracking(), permitgate.WithObserver(permitgate.Observer{
			OnRelease: func(e permitgate.ReleaseEvent) { wantEqual(t, "hold", e.Hold, time.Second) },
		}))
		for range 3 {
			defer hold(t, g, 1).Release()
		}
		time.Sleep(time.Second)
	})
}

func TestAHoldIsNotNegativeAfterItsPermitWasWrittenOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 4, permitgate.WithTracking(), permitgate.WithObserver(permitgate.Observer{
			OnRelease: func(e permitgate.ReleaseEvent) { wantEqual(t, "hold", e.Hold, 0) },
		}))
		first, second := hold(t, g, 1), hold(t, g, 1)
		hold(t, g, 2)
		g.Release(2) // the third permit's units, which come off the other two
		second.Release()
		first.Release()
		wantHolders(t, g.Holders())
	})
}

func TestAnObserversPanicLeavesNoHolderListed(t *testing.T) {
	for _, exit := range abruptExits {
		g := newGate(t, 1, permitgate.WithTracking(), permitgate.WithObserver(permitgate.Observer{
			OnAdmit: func(permitgate.AdmitEvent) { exit.now() },
		}))
		exit.ends(t, func() { _, _ = g.TryAcquire() })
		wantHolders(t, g.Holders())
	}
}

func TestHoldersAreInOrderWhileCallersComeAndGo(t *testing.T) {
	g := newGate(t, 3, permitgate.WithLongHold(time.Microsecond, func(permitgate.Holder) {}))
	together(6, func(caller int) {
		key := fmt.Sprint(caller)
		for range 200 {
			_ = permitgate.Run(t.Context(), g, permitgate.Request{Key: key}, func(context.Context) error {
				holders, mine := g.Holders(), 0
				for i, h := range holders {
					if h.Key == key {
						mine++
					}
					if i > 0 && h.Age > holders[i-1].Age || h.Age < 0 {
						t.Errorf("out of order: %v", holders)
					}
				}
				if mine != 1 {
					t.Errorf("caller %d is listed %d times", caller, mine)
				}
				return nil
			})
		}
	})
	wantHolders(t, g.Holders())
}

func TestALongHoldIsReportedOnceAndOnlyWhileItLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g *permitgate.Gate
		var mu sync.Mutex
		var reports []permitgate.Holder
		g = newGate(t, 6, permitgate.WithLongHold(time.Minute, func(h permitgate.Holder) {
			mu.Lock()
			defer mu.Unlock()
			if listed := g.Holders(); len(listed) != 1 || listed[0] != h {
				t.Errorf("reported %v, but listed %v", h, listed)
			}
			reports = append(reports, h)
		}))
		after := func(d time.Duration, want ...string) {
			t.Helper()
			time.Sleep(d)
			synctest.Wait()
			mu.Lock()
			defer mu.Unlock()
			wantHolders(t, reports, want...)
		}
		hold(t, g, 1)
		brief, long := hold(t, g, 2), hold(t, g, 3)
		after(time.Minute - 1)
		g.Release(1)
		brief.Release()
		after(1, "3 for 1m0s")
		after(time.Hour, "3 for 1m0s")
		wantEqual(t, "active", g.Active(), 3)
		long.Release()
	})
}

func TestABadLongHoldIsRefused(t *testing.T) {
	for want, opt := range map[string]permitgate.Option{
		"must be positive, got 0s": permitgate.WithLongHold(0, func(permitgate.Holder) {}),
		"got nil":                  permitgate.WithLongHold(time.Second, nil),
	} {
		_, err := permitgate.New(1, opt)
		wantError(t, err, permitgate.ErrInvalidConfig)
		wantMessage(t, err, "WithLongHold", want)
	}
}

func TestGatesThatShareAnOptionShareNoHolders(t *testing.T) {
	opt := permitgate.WithTracking()
	one, other := newGate(t, 1, opt), newGate(t, 1, opt)
	defer hold(t, one, 1).Release()
	wantHolders(t, other.Holders())
}

// The report leads to the gate, as a user's may. A timer that outlived its permit
// would keep the gate for an hour.
func TestADroppedGateIsCollectedAndLeavesTheProfile(t *testing.T) {
	for _, longHold := range []time.Duration{time.Nanosecond, time.Hour} {
		collected := new(atomic.Bool)
		func() {
			var g *permitgate.Gate
			g = newGate(t, 2, permitgate.WithLongHold(longHold, func(permitgate.Holder) { g.Holders() }))
			runtime.AddCleanup(g, func(b *atomic.Bool) { b.Store(true) }, collected)
			p, err := g.TryAcquire()
			must(t, err)
			wantEqual(t, "permits in the profile", profiled(t, t.Name()), 1)
			if longHold == time.Hour {
				p.Release()
			}
			runtime.KeepAlive(g)
		}()
		for deadline := time.Now().Add(30 * time.Second); !collected.Load() || profiled(t, t.Name()) > 0; runtime.GC() {
			if time.Now().After(deadline) {
				t.Fatalf("with a long hold of %v, the gate or its permit is still there", longHold)
			}
		}
	}
}

//go:noinline
func leakAPermit(g *permitgate.Gate) { _, _ = g.TryAcquire() }

func TestGoToolPprofNamesTheFunctionThatLeaks(t *testing.T) {
	if testing.Short() {
		t.Skip("builds pprof")
	}
	g := newGate(t, 4, permitgate.WithTracking())
	defer g.Release(4)
	for range 4 {
		leakAPermit(g)
	}
	response := httptest.NewRecorder()
	httppprof.Index(response, httptest.NewRequest("GET", "/debug/pprof/permitgate", nil))
	file := filepath.Join(t.TempDir(), "permitgate.pb.gz")
	must(t, os.WriteFile(file, response.Body.Bytes(), 0o600))

	out, err := exec.CommandContext(t.Context(), "go", "tool", "pprof", "-top", file).CombinedOutput()
	must(t, err)
	for line := range strings.Lines(string(out)) {
		if flat, _, _ := strings.Cut(strings.TrimSpace(line), " "); flat == "4" && strings.Contains(line, "leakAPermit") {
			return
		}
	}
	t.Fatalf("no line gives leakAPermit 4 permits of its own:\n%s", out)
}

func TestTheProfileIsRegisteredByTheFirstGateThatTracks(t *testing.T) {
	const fresh = "PERMITGATE_TEST_FRESH_PROCESS"
	if os.Getenv(fresh) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), fresh+"=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Fatalf("%v:\n%s", err, out)
		}
		return
	}
	hold(t, newGate(t, 1, permitgate.WithObserver(permitgate.Observer{})), 1).Release()
	wantEqual(t, "profile", pprof.Lookup("permitgate"), nil)
	newGate(t, 1, permitgate.WithTracking())
	wantEqual(t, "permits in the profile", pprof.Lookup("permitgate").Count(), 0)
}

func TestTrackingKeepsNothingOfACrowdThatReleasedInAnyOrder(t *testing.T) {
	g, permits := newGate(t, math.MaxInt64, permitgate.WithTracking()), make([]*permitgate.Permit, crowd())
	stays, before := hold(t, g, 7), heaptest.Live()
	for _, i := range rand.Perm(len(permits)) {
		permits[i] = hold(t, g, 1)
	}
	wantEqual(t, "holders", len(g.Holders()), len(permits)+1)
	for i := range permits {
		permits[i].Release()
		permits[i] = nil
	}
	// What stays is the process's profile at its largest, once for all limiters.
	wantAtMost(t, "bytes kept", heaptest.Live()-before, 512<<10)
	wantEqual(t, "the holder that stays", g.Holders()[0].Weight, 7)
	stays.Release()
	runtime.KeepAlive(permits)
}
