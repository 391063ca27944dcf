package ledger

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate/internal/refusal"
)

var errLeft = errors.New("left")

// A script drives a ledger by its waiters' names.
type script struct {
	*testing.T
	Ledger[string]
	waiters map[string]*waiter
}

func config(capacity int64) Rules {
	return Rules{Capacity: capacity, QueueCapacity: math.MaxInt, MaxBypass: Unbounded}
}

// full returns a ledger with every unit held.
func full(t *testing.T, c Rules) *script {
	s := &script{t, New[string](c, nil, nil), map[string]*waiter{}}
	s.Held = c.Capacity
	return s
}

func (s *script) acquire(name string, weight int64, priority int8) {
	s.waiters[name] = &waiter{Call: name, Weight: weight, Priority: priority, Since: time.Duration(len(s.waiters))}
	s.Acquire(s.waiters[name], true)
}

// crowd queues waiters of weight 1, named prefix1 and so on.
func (s *script) crowd(prefix string, waiters int) {
	for i := range waiters {
		s.acquire(fmt.Sprint(prefix, i+1), 1, 0)
	}
}

var errorNames = map[error]string{
	nil: "", errLeft: ":left", refusal.ErrQueueFull: ":full", refusal.ErrShed: ":shed",
	refusal.ErrClosed: ":closed", refusal.ErrUnavailable: ":unavailable",
}

// decisions empties Decided, as text such as "a b:full".
func decisions(l *Ledger[string]) string {
	var words []string
	for _, w := range l.Decided {
		name, known := errorNames[w.Err]
		if !known {
			name = ":" + w.Err.Error()
		}
		words = append(words, w.Call+name)
	}
	l.Decided = nil
	return strings.Join(words, " ")
}

func (s *script) decided(want string) {
	s.Helper()
	if got := decisions(&s.Ledger); got != want {
		s.Fatalf("decided %q, want %q", got, want)
	}
}

func (s *script) releases(units int64, want string) {
	s.Helper()
	s.Release(units)
	s.decided(want)
}

func TestTheHighestPriorityGoesFirstAndThenTheOldest(t *testing.T) {
	s := full(t, config(5))
	for i, priority := range []int8{0, math.MinInt8, math.MaxInt8, 0, math.MaxInt8} {
		s.acquire(string(rune('a'+i)), 1, priority)
	}
	s.releases(5, "c e a d b")
}

func TestTheFirstWaiterIsPassedOnlyAsOftenAsTheBoundAllows(t *testing.T) {
	c := config(4)
	c.MaxBypass = 1
	s := full(t, c)
	s.acquire("heavy", 4, 0)
	s.crowd("light", 2)
	s.releases(3, "light1")

	s.acquire("urgent", 1, 1)
	s.decided("urgent") // outranks, and so passes nobody
	s.Leave(s.waiters["heavy"], errLeft)
	s.decided("heavy:left light2")
}

func TestAWaiterThatIsFirstAgainStartsWithNoPasses(t *testing.T) {
	c := config(4)
	c.MaxBypass = 1
	s := full(t, c)
	s.acquire("heavy", 4, 0)
	s.crowd("light", 4)
	s.releases(3, "light1")
	s.acquire("urgent", 4, 1)
	s.decided("light2")
	s.Leave(s.waiters["urgent"], errLeft)
	s.decided("urgent:left light3")
}

func TestAFullQueuePutsOutTheNewestOfAStrictlyLowerPriority(t *testing.T) {
	c := config(1)
	c.QueueCapacity = 3
	s := full(t, c)
	s.acquire("low1", 1, -1)
	s.acquire("low2", 1, -1)
	s.acquire("normal1", 1, 0)
	s.acquire("low3", 1, -1)
	s.decided("low3:full")
	s.Acquire(&waiter{Call: "try", Weight: 1, Priority: 1}, false)
	s.decided("try:unavailable")
	s.acquire("normal2", 1, 0)
	s.decided("low2:full")

	s.ResizeQueue(1)
	s.acquire("high", 1, 1)
	s.decided("low1:full") // one for one
}

func TestTheOldestOfAnyPriorityIsDueFirst(t *testing.T) {
	s := full(t, config(1))
	for i, priority := range []int8{0, -1, 1, -1} {
		s.acquire(string(rune('a'+i)), 1, priority)
	}
	for s.Pending() > 0 {
		s.Leave(s.Oldest(), errLeft)
	}
	s.decided("a:left b:left c:left d:left")
}

func TestLeavingDoesNothingToACallThatIsNotWaiting(t *testing.T) {
	s := full(t, config(1))
	s.crowd("w", 2)
	s.releases(1, "w1")
	s.Leave(s.waiters["w1"], errLeft)
	s.Leave(&waiter{Call: "stranger", Weight: 1, slot: s.waiters["w2"].slot}, errLeft)
	s.releases(1, "w2")
}

// standing returns a ledger that has just begun to shed, and has so many waiters
// left, named old1 and so on.
func standing(t *testing.T, c Rules, waiters int) *script {
	c.Shedding = true
	s := full(t, c)
	early := int(roundsInOrder * c.Capacity)
	s.crowd("early", early)
	s.crowd("old", waiters)
	for i := range early {
		s.releases(1, fmt.Sprint("early", i+1))
	}
	return s
}

func TestAStandingQueueServesTheNewestAndShedsThoseItPasses(t *testing.T) {
	s := standing(t, config(2), 2)
	s.crowd("passed", 2)
	for range mostPatience - 1 {
		s.crowd("new", 2)
		s.releases(2, "new2 new1")
	}
	s.crowd("new", 2)
	s.releases(2, "new2 new1 passed2:shed passed1:shed")
	s.releases(2, "old2 old1")

	s.crowd("next", 2)
	s.releases(2, "next1 next2") // the queue had emptied
}

func TestThoseFromBeforeTheSheddingAreLetGoWhenTheirGraceIsOver(t *testing.T) {
	s := standing(t, config(1), 2)
	for round := roundsInOrder + 1; round < roundsOfGrace; round++ {
		s.acquire("new", 1, 0)
		s.releases(1, "new")
	}
	s.crowd("new", 2)
	s.releases(1, "new2 old2:shed old1:shed")
}

func TestAHeavyWaiterWhoseTurnHasComeKeepsItWhileTheGateSheds(t *testing.T) {
	c := config(3)
	c.MaxBypass = 0
	s := standing(t, c, 1)
	s.acquire("heavy", 2, 0)
	s.releases(1, "")
	s.acquire("light", 1, 0)
	s.releases(1, "heavy")
	s.releases(1, "light")
}

func TestAShrinkFailsTheTooHeavyUnlessThereIsAMaxWeight(t *testing.T) {
	for maxWeight, want := range map[int64]string{0: "heavy:permitgate: weight exceeds capacity: weight 3, capacity 2", 3: ""} {
		c := config(3)
		c.MaxWeight = maxWeight
		s := full(t, c)
		s.acquire("heavy", 3, 0)
		s.acquire("light", 2, 1)
		s.Resize(2)
		s.decided(want)
	}
}

func TestAShrinkThatFailsNobodyVisitsNobody(t *testing.T) {
	s := full(t, config(9))
	s.crowd("w", 3)
	s.waiters["w2"].Weight = 9 // a bait, for whoever looks
	s.Resize(1)
	s.decided("")
}

func TestADrainOutlastsACloseAndEndsWhenNothingIsHeld(t *testing.T) {
	s := full(t, config(2))
	s.crowd("w", 1)
	s.Drain(&waiter{Call: "drain"})
	s.Close()
	s.releases(1, "w1:closed")
	s.releases(1, "drain")
}

// lightestFirst is a chooser.
type lightestFirst struct {
	waiters []*waiter
	granted int
}

func (c *lightestFirst) Foremost(units int64, _ bool) *waiter {
	if len(c.waiters) == 0 || c.waiters[0].Weight > units {
		return nil
	}
	return c.waiters[0]
}

func (c *lightestFirst) Joined(w *waiter) {
	c.waiters = append(c.waiters, w)
	slices.SortFunc(c.waiters, func(a, b *waiter) int { return int(a.Weight - b.Weight) })
}

func (c *lightestFirst) Left(w *waiter) {
	c.waiters = slices.DeleteFunc(c.waiters, func(other *waiter) bool { return other == w })
}

func (c *lightestFirst) Admitted(*waiter, bool) { c.granted++ }

func TestAChooserReplacesArrivalOrder(t *testing.T) {
	var chooser lightestFirst
	s := &script{t, New(config(9), &chooser, nil), map[string]*waiter{}}
	s.Held = 9
	for i, weight := range []int64{4, 3, 1, 2} {
		s.acquire(string(rune('a'+i)), weight, 0)
	}
	s.Leave(s.waiters["d"], errLeft)
	s.releases(9, "d:left c b a")
	if chooser.granted != 3 || len(chooser.waiters) != 0 {
		t.Errorf("the chooser heard of %d grants and keeps %d waiters, want 3 and 0", chooser.granted, len(chooser.waiters))
	}
}
