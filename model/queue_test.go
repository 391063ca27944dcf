package model_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/permitgate/permitgate/model"
)

// A story is one gate, and the calls made on it so far. Acquires are numbered from 1.
type story struct {
	*testing.T
	gate model.Gate
	last model.ID
}

func tell(t *testing.T, capacity int64, change func(*model.Config)) *story {
	config := model.Defaults(capacity)
	change(&config)
	gate, made := model.New(config)
	if made != model.OK {
		t.Fatal(made)
	}
	return &story{T: t, gate: gate}
}

// then takes the next state, and returns a function that checks the outcome.
func (s *story) then(next model.Gate, out model.Outcome) (is func(want string)) {
	s.gate = next
	return func(want string) {
		s.Helper()
		if got := describe(next, out); got != want {
			s.Fatalf("got %q, want %q", got, want)
		}
	}
}

func (s *story) acquire(weight int64, priority int8) (is func(string)) {
	s.last++
	return s.then(s.gate.AcquireAt(priority, s.last, weight, false))
}

func (s *story) release(units int64) (is func(string)) { return s.then(s.gate.Release(units)) }

// churn admits one unit that many times, ahead of any waiter.
func (s *story) churn(times int) {
	for i := range times {
		id := -model.ID(i) - 1
		s.then(s.gate.AcquireAt(math.MaxInt8, id, 1, false))
		s.then(s.gate.ReleasePermit(id))
	}
}

func TestAHigherPriorityGoesFirstAndRenewsThePasses(t *testing.T) {
	s := tell(t, 4, func(c *model.Config) { c.MaxBypass = 1 })
	s.acquire(1, 0)("ok 1/0/0")
	s.acquire(4, 0)("waiting 1/0/1")
	s.acquire(1, 0)("ok 2/0/1")
	s.acquire(1, 0)("waiting 2/0/2")
	s.acquire(1, 1)("ok 3/0/2")
	s.acquire(4, 1)("waiting [{4 ok}] 4/0/2")
	s.release(4)("ok [{6 ok}] 4/0/1")
}

func TestAFullQueuePutsOutTheNewestOfALowerPriority(t *testing.T) {
	s := tell(t, 1, func(c *model.Config) { c.QueueCapacity = 3 })
	for _, priority := range []int8{0, -1, -1, 0} {
		s.acquire(1, priority)
	}
	s.acquire(1, -1)("queue full 1/0/3")
	s.then(s.gate.TryAcquire(-1, 1))("unavailable 1/0/3")
	s.acquire(1, 0)("waiting [{3 queue full}] 1/0/3")
	s.then(s.gate.ResizeQueue(-1))("invalid config 1/0/3")
	s.then(s.gate.ResizeQueue(1))("ok 1/0/3")
	s.acquire(1, 0)("waiting [{2 queue full}] 1/0/3")
}

func TestAWaiterWithinTheMaxWeightOutlastsAShrinkTo0(t *testing.T) {
	s := tell(t, 5, func(c *model.Config) { c.MaxWeight = 3 })
	s.acquire(4, 0)("too heavy 0/0/0")
	s.then(s.gate.Resize(0))
	s.acquire(3, 0)("waiting 0/0/1")
	s.then(s.gate.TryAcquire(-1, 1))("unavailable 0/0/1")
	s.then(s.gate.Resize(2))("ok 0/0/1")
	s.then(s.gate.Resize(3))("ok [{2 ok}] 3/0/0")
}

func TestTheBacklogSaturates(t *testing.T) {
	s := tell(t, math.MaxInt64, func(c *model.Config) { c.InitialTokens = 0 })
	s.acquire(math.MaxInt64-1, 0)
	s.acquire(2, 0)
	if units, heaviest := s.gate.Backlog(); units != math.MaxInt64 || heaviest != math.MaxInt64-1 {
		t.Errorf("got %d, %d", units, heaviest)
	}
}

func TestEachWaitRunsOutAtItsOwnTime(t *testing.T) {
	s := tell(t, 1, func(c *model.Config) { c.MaxWait = time.Second })
	s.acquire(1, 0)
	s.acquire(1, -1)
	s.then(s.gate.Sleep(1))
	s.acquire(1, 0)
	s.acquire(1, 1)
	s.then(s.gate.Sleep(time.Second - 2))("ok 1/0/3")
	s.then(s.gate.Sleep(1))("ok [{2 wait timeout}] 1/0/2")
	s.then(s.gate.Sleep(1))("ok [{4 wait timeout} {3 wait timeout}] 1/0/0")
}

func TestAStandingQueueServesTheNewestAfterTenRoundsUntilItEmpties(t *testing.T) {
	s := tell(t, 1, func(c *model.Config) { c.Shedding = true })
	for range 13 {
		s.acquire(1, 0)
	}
	for i, id := range []int{2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 13, 12} {
		s.release(1)(fmt.Sprintf("ok [{%d ok}] 1/0/%d", id, 11-i))
	}
	s.acquire(1, 0)
	s.acquire(1, 0)
	s.release(1)("ok [{14 ok}] 1/0/1")
}

func TestALatecomerIsShedWithinAFewRoundsAndTheBurstAfter64(t *testing.T) {
	s := tell(t, 1, func(c *model.Config) { c.Shedding, c.MaxWeight = true, 2 })
	s.acquire(2, 0)
	s.churn(10)
	s.acquire(2, 0)
	s.churn(5)
	s.acquire(1, 0)("ok [{2 shed}] 1/0/1")
	s.release(1)
	s.churn(47)
	s.acquire(1, 0)("ok [{1 shed}] 1/0/0")
}

func TestAHeavyFirstWaiterKeepsItsPlaceWhileItGathersUnits(t *testing.T) {
	s := tell(t, 2, func(c *model.Config) { c.Shedding, c.MaxBypass = true, 0 })
	s.acquire(1, 0)
	s.acquire(2, 0)
	s.churn(20)
	s.acquire(1, 0)("waiting 1/0/2")
	s.release(1)("ok [{2 ok}] 2/0/1")
}
