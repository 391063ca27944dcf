package proptest

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

const (
	scriptsPerRound   = "400"
	historiesPerRound = 1000
)

func withEveryFeature(newGate func(Config) (Gate, error)) Subject {
	return Subject{
		New:     newGate,
		Weights: true, MaxBypass: true, QueueCapacity: true, InitialTokens: true, MaxWait: true, DoubleRelease: true, Validation: true,
		MaxWeight: true, Shedding: true, Shrunk: true,
	}
}

var realGate = func() Subject {
	s := withEveryFeature(func(c Config) (Gate, error) {
		g, err := c.internal().New()
		return Gate(call.Adapt(g).Funcs), err
	})
	s.Gathering = true
	return s
}()

func (c Config) internal() call.Config {
	return call.Config{
		Capacity: c.Capacity, InitialTokens: c.InitialTokens, QueueCapacity: c.QueueCapacity, MaxBypass: c.MaxBypass,
		MaxWait: c.MaxWait, MaxWeight: c.MaxWeight, Shedding: c.Shedding, Gathering: c.Gathering,
	}
}

// ownKit checks the real gate with all its calls and rules, and not only with those that
// a Subject can describe.
func ownKit(t *testing.T) *kit {
	k := mustKit(t, realGate)
	k.own = true
	k.sample, _ = k.open(k.defaults(1))
	return k
}

func TestTheGateEqualsTheModelCallByCall(t *testing.T) {
	k := ownKit(t)
	setFlag(t, "rapid.checks", scriptsPerRound)
	soak(t, "SOAK_STEPS", "sequential steps", func(uint64) (int, error) { return k.sequential(t) })
}

func TestWaitsThatRunOutTogetherEndInTheModelsOrder(t *testing.T) {
	k := ownKit(t)
	k.apart = 0
	if _, err := k.sequential(t); err != nil {
		t.Fatal(err)
	}
}

// Random scripts seldom meet these corners of gathering.
func TestTheGateEqualsTheModelInTheCornersOfGathering(t *testing.T) {
	const window = "new 2 shed gather; try #1 1; acquire #2 2; acquire #8 2; churn 20; sleep 15; churn 1; "
	const whoIsNext = "try #3 1; acquire #4 1; acquire #5 1; release #3"
	for name, calls := range map[string]string{
		"a newcomer's pass in a rest makes the next heavy waiter rest": "new 3 gather; try #1 1; acquire #2 3; acquire #9 3; churn 16; try #3 2; sleep 15;" +
			"acquire #4 1; release #3; release #4; release #1; acquire #5 1; acquire #6 1; shrink #2 1",
		"the window's waiter is first again after a higher priority": window + "acquire #3 2; acquire #4 2 p=1; cancel #4; release #1",
		"a lone starving waiter is no standing queue":                "new 2 shed gather; try #1 1; acquire #2 2; acquire #8 2; churn 40; cancel #8; " + whoIsNext,
		"rounds count again when a second joins it":                  "new 2 shed gather; try #1 1; acquire #2 2; churn 20; acquire #8 2 &; churn 40; " + whoIsNext,
		"a window whose waiter leaves is not doubled":                window + "cancel #2; churn 1; sleep 15; churn 2",
		"a higher priority keeps the first place in a window":        window + "acquire #3 2 p=1; acquire #4 1 p=1; backlog",
	} {
		if err := ownKit(t).replay(t, strings.ReplaceAll(calls, ";", "\n")); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// Nor do they wait for a window to grow long. Each cycle here is a rest, a pause, the
// pass that opens a window, and a look in each quarter of it at whether it is still open.
func TestTheGateEqualsTheModelWhenWindowsStall(t *testing.T) {
	for name, c := range map[string]struct {
		pause     int
		releaseIn int // the quarter of the tenth window in which a long holder lets go
	}{
		"passes are brisk":       {0, 0},
		"passes are far apart":   {128, 0},
		"a unit comes back soon": {127, 2},
		"a unit comes back late": {0, 3},
	} {
		transcript := "new 3 gather\ntry #1 1\ntry #3 1\nacquire #2 3\nchurn 15"
		for cycle := range 16 {
			window := 1 << min(cycle, 8)
			transcript += fmt.Sprintf("\nchurn 1\nsleep %d\nchurn 1", 15*window+c.pause*(window/256))
			for quarter := 1; quarter <= 4 && window == 256; quarter++ {
				if cycle == 9 && quarter == c.releaseIn {
					transcript += "\nrelease #3"
				}
				transcript += "\nsleep 64\nchurn 1"
			}
			transcript += fmt.Sprintf("\nsleep %d", window%256)
		}
		// Whatever length they have reached shows in when these are refused.
		transcript += strings.Repeat("\nsleep 200\nchurn 1", 100)
		if err := ownKit(t).replay(t, strings.ReplaceAll(transcript, "\nsleep 0", "")); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// Random scripts meet these only in a long run: more joins, and more grants by
// one release or by many, than the 9 bits that count them in the engine's word.
func TestTheGateEqualsTheModelWithAThousandWaiters(t *testing.T) {
	for _, scene := range []string{"new 1\ntry #1 1", "new 1000\ntry #1 1000"} {
		for _, bypass := range []string{"", " bypass=0"} {
			var transcript strings.Builder
			transcript.WriteString(strings.Replace(scene, "\n", bypass+"\n", 1))
			for id := 2; id < 1100; id++ {
				fmt.Fprintf(&transcript, "\nacquire #%d 1 &", id)
			}
			Replay(t, realGate, transcript.String()) // which ends by releasing every permit
		}
	}
}

func TestTheGateIsLinearizable(t *testing.T) {
	k := ownKit(t)
	var calls, overlapping int
	soak(t, "SOAK_HISTORIES", "concurrent histories", func(seed uint64) (int, error) {
		counts, err := k.linearizable(t, seed, historiesPerRound)
		calls, overlapping = calls+counts.calls, overlapping+counts.overlapping
		return counts.histories, err
	})
	t.Logf("counted %d calls in them, of which %d began during a call that cannot wait", calls, overlapping)
}

func TestTheGateKeepsItsLimitUnderTheHammer(t *testing.T) {
	k := ownKit(t)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	soak(t, "SOAK_HAMMER", "hammer calls", func(seed uint64) (total int, err error) {
		for i, processors := range []int{1, 2, 8} {
			runtime.GOMAXPROCS(processors)
			calls, err := k.hammer(seed+uint64(i), 1000)
			if total += calls; err != nil {
				return total, fmt.Errorf("GOMAXPROCS=%d: %w", processors, err)
			}
		}
		return total, nil
	})
}

// The hammer's atomic counts order its workers, and would hide this from the
// race detector. Here the gate alone does.
func TestAReleaseHappensBeforeTheAdmissionThatItAllows(t *testing.T) {
	g, _ := permitgate.New(1)
	var workers sync.WaitGroup
	guarded := 0
	for range 8 {
		workers.Go(func() {
			for range 1000 {
				_ = g.Do(t.Context(), func(context.Context) error {
					seen := guarded
					runtime.Gosched()
					guarded = seen + 1
					return nil
				})
			}
		})
	}
	workers.Wait()
	if guarded != 8000 {
		t.Errorf("%d of 8000 increments survived", guarded)
	}
}

// This subject reaches the gate by the ways that realGate does not.
func TestDoRunAndTheGettersOfAnObservedGateEqualTheModel(t *testing.T) {
	var unreleased atomic.Int64
	k := mustKit(t, withEveryFeature(func(c Config) (Gate, error) {
		g, err := c.internal().New(permitgate.WithObserver(permitgate.Observer{
			OnAdmit:   func(e permitgate.AdmitEvent) { unreleased.Add(e.Weight) },
			OnRelease: func(e permitgate.ReleaseEvent) { unreleased.Add(-e.Weight) },
		}))
		adapter := Gate(call.Adapt(g).Funcs)
		adapter.Acquire = func(ctx context.Context, weight int64) (func(), error) {
			return holdIn(func(work work) error { return g.DoN(ctx, weight, work) })
		}
		adapter.Enter = func(ctx context.Context, r permitgate.Request) (func(), error) {
			return holdIn(func(work work) error { return permitgate.Run(ctx, g, r, work) })
		}
		adapter.Snapshot = func() permitgate.Snapshot {
			s := g.Snapshot()
			s.Capacity, s.Available, s.Active, s.Pending, s.QueueCapacity = g.Capacity(), g.Available(), g.Active(), g.Pending(), g.QueueCapacity()
			if g.IsFull() != (s.Pending >= s.QueueCapacity) && g.Pending() == s.Pending {
				panic("IsFull disagrees with Pending")
			}
			return s
		}
		return adapter, err
	}))
	if _, err := k.sequential(t); err != nil {
		t.Fatal(err)
	}
	if n := unreleased.Load(); n != 0 {
		t.Errorf("the observer saw %d more units admitted than released", n)
	}
}

type work = func(context.Context) error

func holdIn(do func(work) error) (release func(), err error) {
	entered, leave, returned := make(chan struct{}), make(chan struct{}), make(chan struct{})
	var failure error
	go func() {
		defer close(returned)
		failure = do(func(context.Context) error {
			close(entered)
			<-leave
			return nil
		})
	}()
	select {
	case <-returned:
		return nil, failure
	case <-entered:
		return sync.OnceFunc(func() { close(leave); <-returned }), nil
	}
}
