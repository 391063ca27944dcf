//go:build explore

package explore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/model"
	"github.com/permitgate/permitgate/proptest/internal/call"
)

// A toy is a gate of one unit, whose try each test gets wrong in its own way.
type toy struct{ held atomic.Int64 }

func (g *toy) load() int64 {
	sched.Step("load")
	return g.held.Load()
}

func (g *toy) add(n int64) int64 {
	sched.Step("add")
	return g.held.Add(n)
}

func toyGate(try func(*toy) bool) func(call.Config) call.Gate {
	return func(call.Config) call.Gate {
		g := new(toy)
		return call.Gate{Funcs: call.Funcs{
			TryAcquire: func(int64) (func(), error) {
				if !try(g) {
					return nil, permitgate.ErrUnavailable
				}
				return func() { g.add(-1) }, nil
			},
			Snapshot: func() permitgate.Snapshot {
				n := g.load()
				return permitgate.Snapshot{Capacity: 1, Available: 1 - n, Active: n, QueueCapacity: permitgate.Unbounded}
			},
		}}
	}
}

var twoTries = race("", "new 1", "try #1 1", "try #2 1")

func checkThenTake(g *toy) bool { return g.load() == 0 && g.add(1) > 0 }

// takeThenCheck refuses both callers, but only if each adds before the other
// looks, and looks before the other backs out.
func takeThenCheck(g *toy) bool {
	g.add(1)
	if g.load() > 1 {
		g.add(-1)
		return false
	}
	return true
}

// mustFind shows that a fault takes exactly that many preemptions, and that its
// printed schedule brings it back.
func mustFind(t *testing.T, preemptions int, trial sched.Trial, complaint string) (schedule string) {
	t.Helper()
	t.Setenv("TMPDIR", t.TempDir())
	if preemptions > 0 {
		if _, err := sched.Explore(preemptions-1, trial); err != nil {
			t.Fatalf("found with %d preemptions: %v", preemptions-1, err)
		}
	}
	_, err := sched.Explore(preemptions, trial)
	found, ok := errors.AsType[*sched.Failure](err)
	if !ok || !strings.Contains(err.Error(), complaint) {
		t.Fatalf("got %v, want a failure with %q", err, complaint)
	}
	again, ok := errors.AsType[*sched.Failure](sched.Replay(found.Schedule, trial))
	if !ok || again.Schedule != found.Schedule || !strings.Contains(again.Error(), complaint) {
		t.Fatalf("replaying %q gave %v", found.Schedule, again)
	}
	return found.Schedule
}

func TestARaceThatNeedsOnePreemptionIsFoundAndReplayed(t *testing.T) {
	if found := mustFind(t, 1, twoTries.trial(t, toyGate(checkThenTake)), "no order"); found != "A:1 B:2 A:1" {
		t.Errorf("the schedule is %q", found)
	}
}

func TestARaceThatNeedsTwoPreemptionsIsFoundAndReplayed(t *testing.T) {
	mustFind(t, 2, twoTries.trial(t, toyGate(takeThenCheck)), "no order")
}

func TestRandomSchedulesFindARaceToo(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	if _, err := sched.Sample(1, 1000, twoTries.trial(t, toyGate(takeThenCheck))); err == nil {
		t.Error("the gate passed")
	}
}

// The real gate, behind a wrapper that looks before it queues.
func TestALostWakeUpIsFound(t *testing.T) {
	sleepy := func(c call.Config) call.Gate {
		g := realGate(c)
		try, acquire := g.TryAcquire, g.Acquire
		var queued, released atomic.Bool
		g.TryAcquire = func(weight int64) (func(), error) {
			release, err := try(weight)
			return func() { release(); released.Store(!queued.Load()) }, err
		}
		g.Acquire = func(ctx context.Context, weight int64) (func(), error) {
			if release, err := try(weight); err == nil {
				return release, nil
			}
			sched.Step("queue")
			if queued.Store(true); released.Load() { // the release came in between, and woke nobody
				<-ctx.Done()
			}
			return acquire(ctx, weight)
		}
		return g
	}
	mustFind(t, 1, race("", held, "acquire #2 1", "release #1").trial(t, sleepy), "at rest, waiting: #2")
}

// Both tries are legal only if the waiter came after them, and it did not.
func TestTheScenesWaitersAreKnownToBeWaiting(t *testing.T) {
	unfair := func(c call.Config) call.Gate {
		c.MaxBypass = permitgate.Unbounded
		return realGate(c)
	}
	mustFind(t, 0, race("", "new 3 bypass=1; try #1 1; acquire #2 3", "try #3 1", "try #4 1").trial(t, unfair), "no order")
}

// leak can never be ended, so TestMain lets goleak overlook it.
func leak() { <-make(chan struct{}) }

func TestAGoroutineLeftBehindIsFound(t *testing.T) {
	leaky := toyGate(func(g *toy) bool {
		go leak()
		return checkThenTake(g)
	})
	mustFind(t, 0, twoTries.trial(t, leaky), "left behind")
}

func TestAScenarioThatMissesItsRaceIsFound(t *testing.T) {
	// Here the actor makes the grant, and not a releaser.
	s := race("", oneWaits, "resize 2").handingOver(1).showing("#2 ok", "#2 queue full")
	s.seen = &sightings{outcomes: map[model.Wake]bool{}}
	if _, err := sched.Explore(0, s.trial(t, realGate)); err != nil {
		t.Fatal(err)
	}
	if got := s.missed(); !slices.Equal(got, []string{"#2 queue full", "1 hand-overs from the plan"}) {
		t.Errorf("got %q", got)
	}
}
