package bulkhead

import (
	"context"
	"errors"
	"time"

	"github.com/permitgate/permitgate"
)

// takeBoth takes the partition's units and then the total's.
func (b *Bulkhead) takeBoth(c request, own *permitgate.Gate) error {
	s := stages{request: c, era: b.era.Load(), maxWait: b.maxWait}
	defer s.finish()
	if err := s.take(own); err != nil {
		return c.atKey(err)
	}
	err := s.take(b.total)
	if err != nil {
		own.Release(c.weight)
	}
	return err
}

// stages is a call on its way through two gates.
type stages struct {
	request
	era     *era
	maxWait time.Duration
	wait    *wait // nil until the call has to wait
}

func (s *stages) take(g *permitgate.Gate) error {
	if s.wait == nil {
		_, err := g.TryAcquireN(s.weight)
		if !s.mayWait || !errors.Is(err, permitgate.ErrUnavailable) {
			return err
		}
		// Under overload most calls end here, and should not pay for a wait.
		if now := g.Snapshot(); now.Pending >= now.QueueCapacity && s.weight > now.Available {
			return permitgate.ErrQueueFull
		}
		s.wait = newWait(s.ctx, s.era, s.maxWait)
	}
	_, err := g.AcquireN(s.wait, s.weight)
	return err
}

func (s *stages) finish() {
	if s.wait != nil {
		s.wait.leaveEra()
		s.wait.wake()
	}
}

// An era is the time between two resets, and ends with the error for its
// waiters. Resetting the gates is not enough: a caller that has its partition's
// grant and has yet to join the total is in neither queue.
type era struct {
	context.Context
	end context.CancelCauseFunc
}

func newEra() *era {
	ctx, end := context.WithCancelCause(context.Background())
	return &era{ctx, end}
}

// A wait is the context under which one call waits at both gates. It is done
// when the caller's context ends, the era ends or the max wait runs out.
//
// For the last of these, and unlike a proper context, Err stays nil. A gate
// gives a grant back if it then finds an error, whereas a waiter that is woken
// without one keeps its grant or else gets ErrWaitTimeout. So a wait must never
// reach any code but a gate's.
type wait struct {
	context.Context // for Done
	caller          context.Context
	era             *era
	wake            context.CancelFunc
	leaveEra        func() bool
}

func newWait(caller context.Context, e *era, maxWait time.Duration) *wait {
	w := &wait{caller: caller, era: e}
	if maxWait > 0 {
		w.Context, w.wake = context.WithTimeout(caller, maxWait)
	} else {
		w.Context, w.wake = context.WithCancel(caller)
	}
	w.leaveEra = context.AfterFunc(e.Context, w.wake)
	return w
}

func (w *wait) Err() error {
	if err := w.caller.Err(); err != nil || w.era.Err() == nil {
		return err
	}
	return context.Cause(w.era)
}
