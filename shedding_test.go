package permitgate_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// A round is the admission of a whole capacity while somebody waits.
const (
	roundsBeforeShedding = 10
	roundsForABurst      = 64
)

// sheddingGate returns a full gate whose queue has just stood long enough to
// shed, and the one waiter that is left from before.
func sheddingGate(t *testing.T, capacity int, opts ...permitgate.Option) (*permitgate.Gate, *waiter) {
	t.Helper()
	g := fullGate(t, int64(capacity), append(opts, permitgate.WithShedding())...)
	oldest := enqueue(t, g, 1)
	for range roundsBeforeShedding * capacity {
		next := enqueue(t, g, 1)
		wantServedInTurn(t, g, oldest)
		oldest = next
	}
	return g, oldest
}

func reversed(waiters []*waiter) []*waiter {
	waiters = slices.Clone(waiters)
	slices.Reverse(waiters)
	return waiters
}

func TestABurstIsServedInOrderForTenRoundsAndThenNewestFirstButWhole(t *testing.T) {
	for _, capacity := range []int{1, 3, 16} {
		inBubble(t, fmt.Sprint("capacity ", capacity), func(t *testing.T) {
			g := fullGate(t, int64(capacity), permitgate.WithShedding())
			waiters := enqueueMany(t, g, 30*capacity)
			wantServedInTurn(t, g, waiters[:roundsBeforeShedding*capacity]...)
			wantServedInTurn(t, g, reversed(waiters[roundsBeforeShedding*capacity:])...)
		})
	}
}

func TestWithoutSheddingAQueueThatStandsStaysInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1)
		wantServedInTurn(t, g, enqueueMany(t, g, 2*roundsForABurst)...)
	})
}

func TestRoundsAreCountedInUnits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 4, permitgate.WithShedding())
		var waiters []*waiter
		for range roundsBeforeShedding + 2 {
			waiters = append(waiters, enqueue(t, g, 4))
		}
		for _, w := range append(waiters[:roundsBeforeShedding:roundsBeforeShedding], waiters[roundsBeforeShedding+1]) {
			g.Release(4)
			w.succeeds(t)
		}
	})
}

func TestWhatIsLeftOfABurstIsShedAfter64Rounds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := fullGate(t, 1, permitgate.WithShedding())
		waiters := enqueueMany(t, g, 100)
		order := slices.Concat(waiters[:roundsBeforeShedding], reversed(waiters[roundsBeforeShedding:]))
		wantServedInTurn(t, g, order[:roundsForABurst-1]...)
		wantEqual(t, "Pending", g.Pending(), 100-(roundsForABurst-1))

		wantServedInTurn(t, g, order[roundsForABurst-1])
		for _, w := range order[roundsForABurst:] {
			w.fails(t, permitgate.ErrShed)
		}
		wantCounts(t, g, counts{active: 1})
	})
}

func TestAWaiterThatJoinsDuringSheddingIsShedAfterAFewRounds(t *testing.T) {
	for capacity, rounds := range map[int]int{1: 6, 8: 6, 9: 5, 16: 3, 17: 2, 50: 2} {
		inBubble(t, fmt.Sprint("capacity ", capacity), func(t *testing.T) {
			g, fromBefore := sheddingGate(t, capacity)
			overtaken := enqueue(t, g, 1)
			for range rounds * capacity {
				overtaken.waits(t)
				wantServedInTurn(t, g, enqueue(t, g, 1))
			}
			overtaken.fails(t, permitgate.ErrShed, permitgate.ErrWaitTimeout, permitgate.ErrOverloaded)
			wantEqual(t, "outcome", permitgate.OutcomeOf(overtaken.err), "shed")
			wantServedInTurn(t, g, fromBefore)
		})
	}
}

func TestPriorityStillComesFirstDuringShedding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, fromBefore := sheddingGate(t, 8)
		oldHigh, newHigh := enqueueAt(t, g, 1, high), enqueueAt(t, g, 1, high)
		newNormal, newestLow := enqueue(t, g, 1), enqueueAt(t, g, 1, low)
		wantServedInTurn(t, g, newHigh, oldHigh, newNormal, fromBefore, newestLow)
	})
}

func TestSheddingEndsHoweverTheQueueEmpties(t *testing.T) {
	for name, empty := range map[string]func(*permitgate.Gate, *waiter){
		"served":    func(g *permitgate.Gate, _ *waiter) { g.Release(1) },
		"cancelled": func(_ *permitgate.Gate, w *waiter) { w.cancel() },
		"timed out": func(*permitgate.Gate, *waiter) { time.Sleep(time.Hour) },
		"reset":     func(g *permitgate.Gate, _ *waiter) { _ = g.Reset() },
	} {
		inBubble(t, name, func(t *testing.T) {
			g, last := sheddingGate(t, 1, permitgate.WithMaxWait(time.Hour))
			empty(g, last)
			wantEqual(t, "the last waiter has returned", last.returned(), true)
			wantServedInTurn(t, g, enqueueMany(t, g, roundsBeforeShedding+1)...)
		})
	}
}

func TestTimeAloneShedsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, fromBefore := sheddingGate(t, 1)
		newest := enqueue(t, g, 1)
		time.Sleep(24 * time.Hour)
		wantServedInTurn(t, g, newest, fromBefore)
	})
}

func TestMaxWaitHoldsExactlyDuringSheddingAndCanBeToldFromIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, older := sheddingGate(t, 1, permitgate.WithMaxWait(time.Minute))
		time.Sleep(time.Second)
		newer := enqueue(t, g, 1)
		time.Sleep(time.Minute - time.Second - 1)
		older.waits(t)
		time.Sleep(time.Nanosecond)
		older.fails(t, permitgate.ErrWaitTimeout)
		wantEqual(t, "matches ErrShed", errors.Is(older.err, permitgate.ErrShed), false)
		wantServedInTurn(t, g, newer)
	})
}

func TestAFullQueueRefusesAndPutsOutAsEverDuringShedding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, older := sheddingGate(t, 1, permitgate.WithQueueCapacity(2))
		newer := enqueue(t, g, 1)
		ask(t, g, 1, normal).fails(t, permitgate.ErrQueueFull)
		urgent := enqueueAt(t, g, 1, high)
		newer.fails(t, permitgate.ErrQueueFull)
		wantServedInTurn(t, g, urgent, older)
	})
}

func TestABoundOnPassingLetsAHeavyWaiterGatherItsUnitsDuringShedding(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := sheddingGate(t, 3, permitgate.WithMaxBypass(0))
		heavy := enqueue(t, g, 3)
		for range 2 {
			g.Release(1)
			enqueue(t, g, 1)
		}
		g.Release(1)
		heavy.succeeds(t)
	})
}

func TestAtThreeTimesTheLoadEveryCallerIsAnsweredSoonAndUrgentOnesAreServed(t *testing.T) {
	const capacity, calls = 8, 3000
	for _, holdTime := range []time.Duration{5 * time.Millisecond, time.Second} {
		inBubble(t, holdTime.String(), func(t *testing.T) {
			g := newGate(t, capacity, permitgate.WithShedding())
			waits, errs := make([]time.Duration, calls), make([]error, calls)
			urgent := func(call int) bool { return call%10 == 0 }
			var callers sync.WaitGroup
			for call := range calls {
				var r permitgate.Request
				if urgent(call) {
					r.Priority = high
				}
				callers.Go(func() {
					start := time.Now()
					var p *permitgate.Permit
					_, p, errs[call] = permitgate.Acquire(context.Background(), g, r)
					waits[call] = time.Since(start)
					time.Sleep(holdTime)
					p.Release()
				})
				time.Sleep(holdTime / (3 * capacity))
			}
			callers.Wait()

			var served []time.Duration
			for call, err := range errs {
				if err == nil {
					served = append(served, waits[call])
				} else if urgent(call) || !errors.Is(err, permitgate.ErrShed) {
					t.Fatalf("call %d failed with %v", call, err)
				}
			}
			slices.Sort(served)
			wantAtMost(t, "calls that were not served", float64(calls-len(served)), 2*calls/3)
			wantAtMost(t, "median wait of those served, in holds", float64(served[len(served)/2])/float64(holdTime), 0.5)
			wantAtMost(t, "longest wait, in holds", float64(slices.Max(waits))/float64(holdTime), 100)
		})
	}
}

func TestASheddingGateBoundsItsQueueBehindHoldersThatHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 16, permitgate.WithShedding())
		hold(t, g, 16)
		for range 1024 {
			go func() { _, _ = g.Acquire(t.Context()) }()
		}
		time.Sleep(24 * time.Hour)
		wantRefusal(t, permitgate.ErrQueueFull)(g.Acquire(t.Context()))
	})
	for capacity, want := range map[int64]int{1: 1024, 100: 6400, math.MaxInt64: 65536} {
		wantEqual(t, "QueueCapacity", newGate(t, capacity, permitgate.WithShedding()).QueueCapacity(), want)
	}
	chosen := newGate(t, 1, permitgate.WithQueueCapacity(permitgate.Unbounded), permitgate.WithShedding())
	wantEqual(t, "the QueueCapacity that was asked for", chosen.QueueCapacity(), permitgate.Unbounded)
}
