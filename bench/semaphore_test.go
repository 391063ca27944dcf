package bench

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	xsync "golang.org/x/sync/semaphore"
	"pgregory.net/rapid"

	"github.com/permitgate/permitgate/semaphore"
)

// weighted is the whole method set of both packages.
type weighted interface {
	Acquire(ctx context.Context, n int64) error
	TryAcquire(n int64) bool
	Release(n int64)
}

const (
	stillWaiting = "still waiting"
	succeeded    = "<nil>"
)

// outcomeOf puts a call's result or its panic into words that can be compared.
func outcomeOf(call func() any) (outcome string) {
	defer func() {
		if value := recover(); value != nil {
			outcome = fmt.Sprintf("panic(%#v)", value)
		}
	}()
	return fmt.Sprint(call())
}

// A semaphoreSide is one package's semaphore, with the outcomes so far of the
// acquires made on it.
type semaphoreSide struct {
	weighted
	mu       sync.Mutex
	outcomes []string
}

func (s *semaphoreSide) startAcquire(ctx context.Context, n int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := len(s.outcomes)
	s.outcomes = append(s.outcomes, stillWaiting)
	go func() {
		outcome := outcomeOf(func() any { return s.Acquire(ctx, n) })
		s.mu.Lock()
		defer s.mu.Unlock()
		s.outcomes[i] = outcome
	}()
}

func (s *semaphoreSide) settled() []string {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.outcomes)
}

// A semaphorePair makes every call on both packages. It has no model: it tracks
// what is held only to draw releases that seldom end the run.
type semaphorePair struct {
	ours, theirs semaphoreSide
	size         int64
	balance      int64 // units taken by tries, less all that were released
	weights      []int64
	cancels      []context.CancelFunc // one for each acquire, like weights
}

func (p *semaphorePair) held() int64 {
	held := p.balance
	for i, outcome := range p.theirs.settled() {
		if outcome == succeeded {
			held += p.weights[i]
		}
	}
	return held
}

func (p *semaphorePair) drawWeight(t *rapid.T) int64 {
	edges := []int64{0, 1, p.size, p.size/2 + 1, p.size - 1, p.size + 1, -1, math.MaxInt64, math.MinInt64}
	within := rapid.Int64Range(0, p.size)
	return rapid.OneOf(within, rapid.SampledFrom(edges), within).Draw(t, "weight")
}

func (p *semaphorePair) both(t *rapid.T, call func(weighted) any) string {
	ours := outcomeOf(func() any { return call(p.ours.weighted) })
	theirs := outcomeOf(func() any { return call(p.theirs.weighted) })
	if ours != theirs {
		t.Fatalf("ours gave %s, and x/sync %s", ours, theirs)
	}
	return theirs
}

func (p *semaphorePair) acquire(t *rapid.T) {
	n := p.drawWeight(t)
	ctx, cancel := context.WithCancel(context.Background())
	if rapid.IntRange(0, 7).Draw(t, "ended if 7") == 7 {
		cancel()
	}
	p.weights, p.cancels = append(p.weights, n), append(p.cancels, cancel)
	p.ours.startAcquire(ctx, n)
	p.theirs.startAcquire(ctx, n)
}

func (p *semaphorePair) try(t *rapid.T) {
	if n := p.drawWeight(t); p.both(t, func(s weighted) any { return s.TryAcquire(n) }) == "true" {
		p.balance += n
	}
}

// release reports whether it released more than was held.
func (p *semaphorePair) release(t *rapid.T, n int64) (tooMuch bool) {
	if p.both(t, func(s weighted) any { s.Release(n); return nil }) == succeeded {
		p.balance -= n
		return false
	}
	return n >= 0
}

func (p *semaphorePair) cancel(t *rapid.T) {
	var waiting []int
	for i, outcome := range p.theirs.settled() {
		if outcome == stillWaiting {
			waiting = append(waiting, i)
		}
	}
	if len(waiting) == 0 {
		return
	}
	full := p.held() == p.size
	p.cancels[rapid.SampledFrom(waiting).Draw(t, "waiter")]()
	synctest.Wait()
	if full {
		p.theirs.Release(0) // the one difference in serving, which has a test of its own
	}
}

// step makes one call, and reports whether the run can go on. After releasing
// too much it cannot, since x/sync's count is then negative.
func (p *semaphorePair) step(t *rapid.T) bool {
	switch n := rapid.IntRange(0, 40).Draw(t, "call"); {
	case n == 37:
		return !p.release(t, p.drawWeight(t))
	case n%6 == 1 || n%6 == 5:
		p.release(t, rapid.Int64Range(0, p.held()).Draw(t, "units"))
	case n%6 == 3:
		p.cancel(t)
	case n%12 == 4:
		p.try(t)
	default:
		p.acquire(t)
	}
	return true
}

func newSemaphorePair(t *rapid.T) *semaphorePair {
	p := &semaphorePair{size: rapid.SampledFrom([]int64{3, 1, 2, 5, 10, 1 << 50, math.MaxInt64, 0}).Draw(t, "size")}
	p.ours.weighted, p.theirs.weighted = semaphore.NewWeighted(p.size), xsync.NewWeighted(p.size)
	if p.size == 0 && rapid.Bool().Draw(t, "zero value") {
		p.ours.weighted, p.theirs.weighted = new(semaphore.Weighted), new(xsync.Weighted)
	}
	return p
}

func (p *semaphorePair) cancelAll() {
	for _, cancel := range p.cancels {
		cancel()
	}
}

func TestSemaphoreGivesTheSameResultsAsXSync(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			p := newSemaphorePair(t)
			defer p.cancelAll()
			for left := 150 - rapid.IntRange(0, 150).Draw(t, "fewer calls"); left > 0 && p.step(t); left-- {
				if ours, theirs := p.ours.settled(), p.theirs.settled(); !slices.Equal(ours, theirs) {
					t.Fatalf("acquires of %v\n  ours: %q\nx/sync: %q", p.weights, ours, theirs)
				}
			}
		})
	})
}

func TestSemaphorePanicsLikeXSyncOnANegativeSize(t *testing.T) {
	ours := outcomeOf(func() any { return semaphore.NewWeighted(-1) })
	if theirs := outcomeOf(func() any { return xsync.NewWeighted(-1) }); ours != theirs {
		t.Errorf("ours gave %s, and x/sync %s", ours, theirs)
	}
}

// These two pin the differences that the documentation lists.

func TestSemaphoreWakesAWeightOfZeroThatXSyncLeavesAsleep(t *testing.T) {
	for want, s := range map[string]weighted{succeeded: semaphore.NewWeighted(1), stillWaiting: xsync.NewWeighted(1)} {
		synctest.Test(t, func(t *testing.T) {
			side := semaphoreSide{weighted: s}
			ctx, cancelOldest := context.WithCancel(t.Context())
			defer cancelOldest()
			s.TryAcquire(1)
			side.startAcquire(ctx, 1)
			synctest.Wait()
			side.startAcquire(t.Context(), 0)
			synctest.Wait()
			cancelOldest()
			if got := side.settled()[1]; got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		})
	}
}

func TestSemaphoreKeepsItsSizeAfterAnOverReleaseWhereXSyncDoesNot(t *testing.T) {
	for want, s := range map[bool]weighted{false: semaphore.NewWeighted(1), true: xsync.NewWeighted(1)} {
		outcomeOf(func() any { s.Release(1); return nil })
		if exceeded := s.TryAcquire(2); exceeded != want {
			t.Errorf("size exceeded: got %v, want %v", exceeded, want)
		}
	}
}
