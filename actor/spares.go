package actor

import (
	"sync"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate/internal/sched"
)

// spares keeps requests for reuse. Each gate has its own, because a channel
// belongs to the synctest bubble that made it.
type spares struct {
	// In a hand-off one caller wakes for each that joins, so a single place
	// serves most, and costs less than the pool.
	last atomic.Pointer[request]
	pool *sync.Pool // a pointer, or the runtime would keep the whole mailbox alive
}

func (s *spares) get() *request {
	sched.Step("take spare")
	if r := s.last.Swap(nil); r != nil {
		return r
	}
	if r, ok := s.pool.Get().(*request); ok {
		return r
	}
	return &request{replied: make(chan struct{}, 1)}
}

func (s *spares) put(r *request) {
	sched.Step("leave spare")
	if !s.last.CompareAndSwap(nil, r) {
		s.pool.Put(r)
	}
}
