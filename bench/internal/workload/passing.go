package workload

import (
	"container/list"
	"context"
	"sync"
)

// A passingSemaphore serves in the gate's default order, the oldest waiter that
// fits, in the plainest way: with a mutex and a list that each release walks.
type passingSemaphore struct {
	mu      sync.Mutex
	free    int64
	waiters list.List // of *passingWaiter; none of them fits
}

type passingWaiter struct {
	weight  int64
	granted chan struct{}
}

func (s *passingSemaphore) acquire(ctx context.Context, weight int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	if weight <= s.free {
		s.free -= weight
		s.mu.Unlock()
		return nil
	}
	w := &passingWaiter{weight, make(chan struct{})}
	place := s.waiters.PushBack(w)
	s.mu.Unlock()

	select {
	case <-w.granted:
		return nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	s.waiters.Remove(place) // does nothing if a grant came first
	s.mu.Unlock()
	select {
	case <-w.granted:
		return nil
	default:
		return ctx.Err()
	}
}

func (s *passingSemaphore) release(weight int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free += weight
	for place := s.waiters.Front(); place != nil && s.free > 0; {
		next := place.Next()
		if w := place.Value.(*passingWaiter); w.weight <= s.free {
			s.free -= w.weight
			s.waiters.Remove(place)
			close(w.granted)
		}
		place = next
	}
}

//go:noinline
func holdPassing(s *passingSemaphore) holdFunc {
	return func(ctx context.Context, weight int64, work func()) error {
		if err := s.acquire(ctx, weight); err != nil {
			return err
		}
		work()
		s.release(weight)
		return nil
	}
}
