package ledger

import (
	"fmt"
	"testing"
	"time"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/refusal"
)

// A timedScript is a script with a clock, which counts its readings.
type timedScript struct {
	*script
	now      time.Duration
	readings int
}

func timed(t *testing.T, r Rules) *timedScript {
	s := new(timedScript)
	s.script = &script{t, New[string](r, nil, func() time.Duration { s.readings++; return s.now }), map[string]*waiter{}}
	s.Held = r.Capacity
	return s
}

func (s *timedScript) wantDueIn(d time.Duration) {
	s.Helper()
	if got := s.Due() - s.now; got != d {
		s.Fatalf("the ledger is due in %v, want %v", got, d)
	}
	s.now += d
	s.Advance()
}

func (s *timedScript) wantNoTimer() {
	s.Helper()
	if due := s.Due(); due != clock.Never {
		s.Fatalf("the ledger is due in %v, want never", due-s.now)
	}
}

// pass lets a newcomer take a unit and give it back.
func (s *timedScript) pass(times int) {
	s.Helper()
	for range times {
		s.acquire("light", 1, 0)
		s.releases(1, "light")
	}
}

func gathers(capacity int64) Rules {
	r := config(capacity)
	r.Gathers = true
	return r
}

func TestEqualWeightsNeverReadTheClock(t *testing.T) {
	s := timed(t, gathers(2))
	s.crowd("w", 100)
	for s.Pending() > 0 {
		s.Release(1)
		s.Advance()
	}
	if s.readings > 0 {
		t.Errorf("%d readings", s.readings)
	}
}

func TestRestsAndWindowsDoubleUntilTheWaiterIsServedAndThenStartOver(t *testing.T) {
	s := timed(t, gathers(2))
	s.acquire("heavy", 2, 0)
	s.acquire("next", 2, 0)
	s.releases(1, "")
	s.pass(freePasses - 1)
	s.wantNoTimer()
	for _, window := range []time.Duration{time.Millisecond, 2 * time.Millisecond, 4 * time.Millisecond} {
		s.pass(2)
		s.wantDueIn(15 * window)
		s.wantNoTimer() // without light callers there is nothing to time
		s.pass(1)
		s.acquire("light", 1, 0)
		s.decided("")
		if window == 4*time.Millisecond {
			break
		}
		s.wantDueIn(window)
		s.releases(1, "light")
	}
	s.releases(1, "heavy")
	s.releases(1, "light")
	s.wantDueIn(15 * time.Millisecond)
}

// A cycle's window opens with a light call, which ends in the half given.
func TestALongWindowDoublesOnlyOnASignThatItWouldHelpOrAfterManyStalls(t *testing.T) {
	s := timed(t, gathers(3))
	s.acquire("heavy", 3, 0)
	s.releases(1, "")
	s.pass(freePasses - 1)
	cycle := func(window, pause time.Duration, half int) {
		t.Helper()
		s.pass(1)
		s.wantDueIn(15 * window)
		s.now += pause
		s.acquire("light", 1, 0)
		end := s.now + window
		if half == 2 {
			s.wantDueIn(window / 2)
		}
		s.releases(1, "light")
		if s.now = end; s.Due() > end {
			t.Fatalf("a window of %v is due %v after its end", window, s.Due()-end)
		}
		s.Advance()
	}
	const long = 256 * time.Millisecond
	for window := time.Millisecond; window < long; window *= 2 {
		cycle(window, 0, 1)
	}
	for doublings, stalls := range []int{4, 12, 48} {
		for range stalls {
			cycle(long<<doublings, long<<doublings/2-1, 1)
		}
	}
	cycle(8*long, 4*long, 1) // passes are far apart
	cycle(16*long, 0, 2)     // a unit comes back late
	for range 4 {
		cycle(32*long, 0, 1)
	}
	s.releases(1, "")
	cycle(64*long, 0, 1) // gets further than the last
	cycle(128*long, 0, 1)
}

func TestTheLedgerHearsOfWhoeverJoinsALoneStarvingWaiter(t *testing.T) {
	r := gathers(2)
	r.Shedding = true
	s := timed(t, r)
	s.acquire("heavy", 2, 0)
	s.releases(1, "")
	s.pass(freePasses + 1)
	var p Plan[string]
	s.Plan(&p, 1)
	_, passes := p.Admit(Position{Held: 1}, 1)
	if _, joins := p.Join(Position{Held: 1}, 2, 0); joins || !passes {
		t.Errorf("without the ledger, a caller can join: %t, and pass: %t", joins, passes)
	}
}

func TestACrowdedGateRestsAgainAfterAStreakOfWindows(t *testing.T) {
	s := timed(t, gathers(2))
	for i := range longestStreak + 1 {
		s.acquire(fmt.Sprint("heavy", i), 2, 0)
	}
	s.crowd("light", 200)
	for range freePasses {
		s.Release(1)
	}
	s.wantDueIn(15 * time.Millisecond)
	for i := range longestStreak {
		s.Release(1) // opens the window
		s.Decided = nil
		s.releases(2, fmt.Sprint("heavy", i))
	}
	s.Release(1)
	s.wantDueIn(15 * time.Millisecond)
}

func TestOnACrowdedGateTheNextHeavyWaiterRestsOnlyAfterALongWindow(t *testing.T) {
	for passesInRest, rests := range map[int]bool{briefFlow*2 - 1: false, briefFlow * 2: true} {
		s := timed(t, gathers(2))
		s.acquire("heavy", 2, 0)
		s.acquire("next", 2, 0)
		s.crowd("light", 200)
		pass := func(times int) {
			for range times {
				s.Release(1)
			}
		}
		pass(freePasses)
		s.wantDueIn(15 * time.Millisecond)
		pass(1)
		s.wantDueIn(time.Millisecond) // gives up
		pass(1 + passesInRest)
		s.wantDueIn(30 * time.Millisecond)
		pass(1)
		s.Decided = nil
		s.releases(2, "heavy")
		pass(1)
		if rests {
			s.wantDueIn(15 * time.Millisecond)
		} else {
			s.wantDueIn(2 * time.Millisecond)
		}
	}
}

func TestNoTimerRunsWhileARefillCouldAddNothing(t *testing.T) {
	r := config(1)
	r.MaxBypass, r.Loan = 0, Loan{Interval: time.Second, Amount: 1, Most: 1}
	s := timed(t, r)
	s.wantNoTimer()
	s.crowd("w", 2)
	s.wantDueIn(time.Second)
	s.decided("w1")
	s.wantNoTimer() // at the ceiling
	s.releases(1, "w2")
	s.wantNoTimer() // nobody waits
}

func TestALateWaiterIsShedOnTimeWhenTheRoundsPass256(t *testing.T) {
	for joinedIn := 250; joinedIn < 260; joinedIn++ {
		s := standing(t, config(1), 1)
		s.acquire("stays", 1, -1) // keeps the queue standing, and is renewed as it is shed
		turn := func() string {
			s.acquire("stays", 1, -1)
			s.acquire("new", 1, 0)
			s.Release(1)
			return decisions(&s.Ledger)
		}
		for s.order.rounds.ended < int64(joinedIn) {
			turn()
		}
		s.acquire("late", 1, 0)
		late := s.waiters["late"]
		for round := 1; round <= mostPatience; round++ {
			if turn(); (late.Err != nil) != (round == mostPatience) {
				t.Fatalf("a waiter of round %d has the error %v after %d more", joinedIn, late.Err, round)
			}
		}
	}
}

// A waiter's stamp counts rounds modulo 128, so one of these lengths brings it full circle.
func TestAWaiterThatWasSparedForManyRoundsIsShedOnceItIsNotFirst(t *testing.T) {
	for spared := 120; spared < 140; spared++ {
		r := gathers(2)
		r.Shedding = true
		s := timed(t, r)
		playRounds := func(n int) {
			for range n * int(r.Capacity) {
				s.Release(1)
				s.crowd("light", 2)
			}
		}
		s.crowd("light", 2)
		playRounds(roundsInOrder)
		s.acquire("heavy", 2, 0)
		playRounds(spared)
		heavy := s.waiters["heavy"]
		if !s.order.contains(heavy) {
			t.Fatalf("the heavy waiter was not spared for %d rounds: %v", spared, heavy.Err)
		}
		s.acquire("urgent", 2, 1)
		if playRounds(1); heavy.Err != refusal.ErrShed {
			t.Errorf("after %d rounds, the next gave the heavy waiter %v", spared, heavy.Err)
		}
	}
}
