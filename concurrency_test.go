package permitgate_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

func TestRule01EverySnapshotKeepsTheInvariantWhateverRunsBesideIt(t *testing.T) {
	for _, shrinks := range []bool{false, true} {
		inBubble(t, fmt.Sprint("shrinks=", shrinks), func(t *testing.T) {
			const capacity = 6
			g := newGate(t, capacity, permitgate.WithQueueCapacity(4), permitgate.WithMaxBypass(3))
			check := func() {
				s := g.Snapshot()
				if s.Available+s.Active != s.Capacity || s.Withheld < 0 || s.Withheld > s.Active ||
					s.Pending < 0 || s.Pending > s.QueueCapacity || s.Available < 0 && !shrinks {
					t.Errorf("snapshot breaks the invariant: %+v", s)
				}
			}
			var inUse atomic.Int64
			work := func(ctx context.Context, weight int64) {
				_ = g.DoN(ctx, weight, func(context.Context) error {
					if n := inUse.Add(weight); n > capacity {
						t.Errorf("%d units in use, capacity %d", n, capacity)
					}
					runtime.Gosched()
					check()
					inUse.Add(-weight)
					return nil
				})
			}

			together(8, func(int) {
				for range 500 {
					// The deadline frees those who wait for withheld units.
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					switch weight := 1 + rand.Int64N(4); rand.IntN(12) {
					case 0:
						_ = g.Reset(permitgate.WithAvailable(weight))
					case 1, 2:
						g.Refill(weight)
					case 3:
						if shrinks {
							_ = g.Resize(rand.Int64N(capacity + 1))
						}
					case 4:
						go cancel()
						fallthrough
					default:
						work(ctx, weight)
					}
					cancel()
					check()
				}
			})
			must(t, g.Resize(capacity))
			g.Refill(capacity)
			wantCounts(t, g, counts{available: capacity})
		})
	}
}

func TestExactlyOneOfAHundredTriesWinsTheLastUnit(t *testing.T) {
	for range 20 {
		g := newGate(t, 10)
		hold(t, g, 9)
		var winners atomic.Int64
		together(100, func(int) {
			if _, err := g.TryAcquire(); err == nil {
				winners.Add(1)
			}
		})
		wantEqual(t, "winners", winners.Load(), 1)
		wantCounts(t, g, counts{active: 10})
	}
}

func TestRule15CallersThatArriveAtOnceFillTheGateAndTheQueueExactly(t *testing.T) {
	for range 20 {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(t, 3, permitgate.WithQueueCapacity(10))
			var admitted, refused atomic.Int64
			go together(50, func(int) {
				if _, err := g.Acquire(t.Context()); err == nil {
					admitted.Add(1)
				} else if errors.Is(err, permitgate.ErrQueueFull) {
					refused.Add(1)
				}
			})
			synctest.Wait()
			wantEqual(t, "admitted", admitted.Load(), 3)
			wantEqual(t, "refused", refused.Load(), 37)
			wantCounts(t, g, counts{active: 3, pending: 10})
		})
	}
}

// Each caller has a unit to itself, so only a release that is still on its way
// could get its next try refused.
func TestRule15ReleaseHasTakenEffectWhenItReturns(t *testing.T) {
	withAndWithoutWaiters(t, func(t *testing.T, g *permitgate.Gate, pending int) {
		together(9, func(caller int) {
			for range 300 {
				p, err := g.TryAcquire()
				if err != nil {
					t.Errorf("try after a release: %v", err)
					return
				}
				if caller%2 == 0 {
					p.Release()
				} else {
					g.Release(1)
				}
			}
		})
		wantCounts(t, g, counts{available: 9, active: 1, pending: pending})
	})
}

func TestRule15TryDoesNotSeeUnitsThatAWaiterWasGranted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		p := hold(t, g, 1)
		for range 200 {
			w := enqueue(t, g, 1)
			p.Release()
			wantRefusal(t, permitgate.ErrUnavailable)(g.TryAcquire())
			wantCounts(t, g, counts{active: 1})
			p = w.succeeds(t)
		}
	})
}

func TestRule15GrantThatLosesToACancellationGoesToTheNextWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		p := hold(t, g, 1)
		loser, next := enqueueToEndOnWaking(t, g, 1), enqueue(t, g, 1)
		p.Release()
		loser.fails(t, context.Canceled)
		next.succeeds(t)
		wantCounts(t, g, counts{active: 1})
	})
}

// The gate alone guards the counter, so the race detector checks the ordering.
func TestRule15ReleaseHappensBeforeTheAdmissionThatItAllows(t *testing.T) {
	const callers, rounds = 6, 500
	g := newGate(t, 1)
	counter := 0
	together(callers, func(caller int) {
		for done := 0; done < rounds; runtime.Gosched() {
			p, err := g.TryAcquire()
			if err != nil && caller%3 != 0 {
				p, err = g.Acquire(t.Context())
			}
			if err != nil {
				continue
			}
			seen := counter
			if done++; done%2 == 0 {
				runtime.Gosched()
			}
			counter = seen + 1
			if caller%2 == 0 {
				p.Release()
			} else {
				g.Release(1)
			}
		}
	})
	wantEqual(t, "counter", counter, callers*rounds)
}

func TestRule16GatesWorkInParallelBubblesNextToOneOutside(t *testing.T) {
	contend := func(t *testing.T, whileHolding func()) {
		g := newGate(t, 2, permitgate.WithMaxWait(time.Hour))
		together(8, func(int) {
			for range 50 {
				if err := g.Do(t.Context(), func(context.Context) error { whileHolding(); return nil }); err != nil {
					t.Error(err)
				}
			}
		})
		wantCounts(t, g, counts{available: 2})
	}
	// Subtests started this way overlap whatever the -parallel flag says.
	together(5, func(i int) {
		if i == 0 {
			t.Run("outside", func(t *testing.T) { contend(t, runtime.Gosched) })
			return
		}
		inBubble(t, "bubble", func(t *testing.T) { contend(t, func() { time.Sleep(time.Second) }) })
	})
}
