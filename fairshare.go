package permitgate

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/fair"
	"github.com/permitgate/permitgate/internal/setting"
)

// WithFairShare has the keys of requests take turns in the queue, in place of arrival
// order, so that a quiet tenant does not wait behind a noisy one. While callers wait,
// a key with twice the share of another is admitted twice as many units. What a key does
// not ask for goes to the others, and a higher priority still goes first.
//
// In a bounded queue, a key that has as many waiters as there are places left gets
// [ErrQueueFull]. That spares calls with no key, and those above normal priority.
//
// shareOf is called for each caller that has to wait, so it must be quick and safe for
// concurrent use. A share below 1 is taken as 1, and a nil function makes all shares equal.
func WithFairShare(shareOf func(key string) int64) Option {
	return func(c *config) error {
		c.Usher = &turnTaker{shareOf: shareOf, waiters: map[string]int{}}
		return nil
	}
}

// A turnTaker is the [setting.Usher] of a gate with fair shares.
type turnTaker struct {
	gate    *Gate
	shareOf func(string) int64

	mu      sync.Mutex
	waiters map[string]int // by key
	all     int
	most    int // keys that the map has held
}

// joinTo completes a gate's settings. Only a regulated gate's calls go to its usher.
func (t *turnTaker) joinTo(g *Gate) {
	t.gate, g.regulator = g, cmp.Or(g.regulator, new(Regulator))
}

func (t *turnTaker) Acquire(ctx context.Context, c setting.Caller, q setting.Queue) (wait time.Duration, err error) {
	if q.FastAcquire(c.Weight) {
		return 0, nil
	}
	c.Priority, c.Age = t.gate.standing(ctx, Priority(c.Priority))
	if err := q.TryAcquireAt(c.Weight, c.Priority); err != ErrUnavailable {
		return 0, err
	}
	turn := fair.Turn{Key: c.Key, Cost: float64(c.Weight), Age: c.Age}
	if t.shareOf != nil {
		turn.Cost /= float64(max(t.shareOf(c.Key), 1))
	}
	if !t.join(c) {
		return 0, ErrQueueFull
	}
	defer t.leave(c.Key)
	began := clock.Now()
	err = q.AcquireInTurn(ctx, c.Weight, c.Priority, turn)
	return clock.Now() - began, err
}

func (t *turnTaker) Screen(c setting.Caller) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.gate.Available() < c.Weight && !t.hasPlace(c) {
		return ErrQueueFull
	}
	return nil
}

func (t *turnTaker) Returned(int64) {}

// hasPlace leaves as many places free as the noisiest key has, however many keys are noisy.
func (t *turnTaker) hasPlace(c setting.Caller) bool {
	own := t.waiters[c.Key]
	return own == 0 || c.Key == "" || c.Priority > 0 || own < t.gate.Snapshot().QueueCapacity-t.all
}

func (t *turnTaker) join(c setting.Caller) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.hasPlace(c) {
		return false
	}
	t.waiters[c.Key]++
	t.all, t.most = t.all+1, max(t.most, len(t.waiters))
	return true
}

func (t *turnTaker) leave(key string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.all--
	if t.waiters[key]--; t.waiters[key] == 0 {
		delete(t.waiters, key)
	}
	if t.most > 64 && len(t.waiters) < t.most/8 { // a map never shrinks
		t.waiters, t.most = maps.Collect(maps.All(t.waiters)), len(t.waiters)
	}
}
