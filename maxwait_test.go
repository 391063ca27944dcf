package permitgate_test

import (
	"context"
	"math"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

func TestEachWaiterGetsItsWholeMaxWaitAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const maxWait = time.Minute
		g := newGate(t, 1, permitgate.WithMaxWait(maxWait))
		first := hold(t, g, 1)
		oldest := enqueue(t, g, 1)
		var timedOut atomic.Int64
		// Crowds, so that some are due in the same instant and some join while the
		// gate's timer is set for another.
		for _, size := range []int{300, 1, 100} {
			time.Sleep(time.Second)
			for range size {
				go func() {
					start := time.Now()
					if _, err := g.Acquire(context.Background()); err == permitgate.ErrWaitTimeout && time.Since(start) == maxWait {
						timedOut.Add(1)
					}
				}()
			}
		}
		synctest.Wait()
		first.Release()
		oldest.succeeds(t)

		time.Sleep(2 * maxWait)
		wantEqual(t, "waiters that timed out on time", timedOut.Load(), 401)
		wantCounts(t, g, counts{active: 1})
	})
}

func TestTheLongestMaxWaitDoesNotWrapAround(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithMaxWait(math.MaxInt64))
		p := hold(t, g, 1)
		first := enqueue(t, g, 1)
		time.Sleep(time.Hour)
		second := enqueue(t, g, 1)
		p.Release()
		first.succeeds(t).Release()
		second.succeeds(t)
	})
}

// matchesAll is a reason that claims to be any error.
type matchesAll struct{}

func (matchesAll) Error() string { return "matches all" }
func (matchesAll) Is(error) bool { return true }

func TestAResetIsNeverMistakenForATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1, permitgate.WithInitialTokens(0))
		w := enqueue(t, g, 1)
		must(t, g.Reset(permitgate.WithReason(matchesAll{})))
		w.fails(t, permitgate.ErrReset, matchesAll{})
	})
}
