package twopc_test

import (
	"errors"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/permitgate/permitgate"
)

// winners starts that many callers together, and counts those that succeed.
func winners(callers int, call func(caller string) bool) int64 {
	var wins atomic.Int64
	var wg sync.WaitGroup
	start := make(chan struct{})
	for i := range callers {
		wg.Go(func() {
			<-start
			if call(strconv.Itoa(i)) {
				wins.Add(1)
			}
		})
	}
	close(start)
	wg.Wait()
	return wins.Load()
}

func TestEveryRaceHasExactlyOneWinner(t *testing.T) {
	b := newBudget(t, 10)
	admit(t, b, "a", "b", "c", "d", "e", "f", "g", "h", "i")
	for _, race := range []struct {
		prize string
		call  func(caller string) bool
	}{
		{"the last slot", func(id string) bool { return b.Admit(id) == nil }},
		{"a release", func(string) bool { return b.Release("a") }},
		{"an adoption", func(string) bool { return b.Adopt("old", 0) }},
		{"another release", func(string) bool { return b.Release("b") }},
		{"an id", func(string) bool { return b.Resize(200) == nil && b.Admit("same") == nil }},
	} {
		if got := winners(100, race.call); got != 1 {
			t.Errorf("%d callers won %s", got, race.prize)
		}
	}
	wantState(t, b, 200, 10)
}

// A budget that let go of its lock between the check and the insert would give
// one slot, or one id, to two callers.
func TestCallersThatKeepRacingNeverShareASlotOrAnID(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(8)) // so that threads are preempted anywhere
	for capacity, idOf := range map[int64]func(string) string{
		1: func(caller string) string { return caller },
		8: func(string) string { return "same" },
	} {
		b := newBudget(t, capacity)
		winners(8, func(caller string) bool {
			for range 10_000 {
				if id := idOf(caller); b.Admit(id) == nil && (b.Snapshot().Outstanding != 1 || !b.Release(id)) {
					t.Errorf("capacity %d: %q was not alone in its slot", capacity, id)
					break
				}
			}
			return true
		})
	}
}

func TestConcurrentCallersNeverExceedTheCapacityWhileItChanges(t *testing.T) {
	const largest = 4
	var holders, admitted, observed atomic.Int64
	b := newBudget(t, largest, onEvent(func(e any) {
		if _, ok := e.(permitgate.ReleaseEvent); ok {
			observed.Add(1)
		}
	}))
	winners(16, func(id string) bool {
		for i := range int64(300) {
			_ = b.Resize(1 + i%largest)
			if err := b.Admit(id); err != nil {
				limit, ok := errors.AsType[*permitgate.LimitError](err)
				if !ok || limit.Outstanding < limit.Capacity || limit.Outstanding > largest {
					t.Errorf("refused with %v", err)
				}
				runtime.Gosched()
				continue
			}
			admitted.Add(1)
			if n, listed := holders.Add(1), len(b.Slots()); n > largest || listed > largest || listed < 1 {
				t.Errorf("%d holders and %d slots", n, listed)
			}
			runtime.Gosched()
			holders.Add(-1)
			b.Release(id)
		}
		return true
	})
	wantState(t, b, largest, 0)
	if admitted.Load() == 0 || observed.Load() != admitted.Load() {
		t.Errorf("%d admissions and %d releases", admitted.Load(), observed.Load())
	}
}
