package permitgate

import (
	"context"
	"sync"
	"time"

	"github.com/permitgate/permitgate/internal/clock"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/refusal"
)

const (
	// mostStandIns bounds the stand-ins that wait, since each has a goroutine. The length of
	// a queue does not change how many calls a lasting overload loses, so the prediction
	// survives the bound.
	mostStandIns = 4096
	// patience bounds a real call's pause for a user's limiter, which may block without
	// asking for its context's Done.
	patience = time.Millisecond
	// mostShrinks bounds the shrinks that a late stand-in has yet to copy. Further shrinks
	// are skipped, so that the real call never blocks on its stand-in.
	mostShrinks = 3
)

// A standIn goes through a limiter in place of a call of a dry run. It is the context under
// which it enters, and the [Owner] of the real call's grant.
//
// A limiter asks for its context's Done only if the call may have to wait. So the real call
// pauses until the limiter has either answered or asked for Done. In the first case the
// stand-in is prompt, and the real call releases its units. In the second it is late, and its
// goroutine copies each step of the real call, as much later as it was admitted.
//
// Without the pause, a stand-in could still hold its units when the same caller's next one
// arrived, and predict a refusal that could never happen.
type standIn struct {
	context.Context // ends at the real call's deadline or with the dry run, but not with the real call
	cancel          context.CancelCauseFunc
	caller          context.Context // the real call's
	began           time.Duration
	surplus         bool // too many stand-ins wait already

	settling sync.Once     // picks the winner of a race between prompt and late
	settled  chan struct{} // is closed by the winner, after which steps does not change
	steps    chan step     // nil if the stand-in is prompt
	permit   Permit        // zero unless the limiter admitted the stand-in
}

// A step is a shrink or the end of the real call.
type step struct {
	after  time.Duration // since the call began
	weight int64         // of a shrink
	last   bool
	result error
}

func (r *Rehearsal) sendStandIn(ctx context.Context, run *dryRun, request Request) Grant {
	asking := r.asking.Add(1)
	if asking > 2*mostStandIns {
		// Stand-ins beyond mostStandIns have their contexts ended. So many can gather only
		// in a limiter that ignores its context, and this call therefore goes uncounted.
		r.asking.Add(-1)
		return Grant{}
	}
	s := &standIn{caller: ctx, began: clock.Now(), surplus: asking > mostStandIns, settled: make(chan struct{})}
	s.Context, s.cancel = context.WithCancelCause(run.ctx)
	if deadline, ok := ctx.Deadline(); ok {
		var stop context.CancelFunc
		s.Context, stop = context.WithDeadline(s.Context, deadline)
		_ = stop // s.cancel ends this context too
	}
	if ctx.Err() != nil {
		s.cancel(nil)
	}
	if !r.asksForDone {
		defer time.AfterFunc(patience, func() { s.settle(true) }).Stop()
	}
	go r.play(s, request)
	<-s.settled
	return Grant{Owner: s, Request: request.weighed()}
}

// play is the stand-in's goroutine.
func (r *Rehearsal) play(s *standIn, request Request) {
	if admitted := r.ask(s, request); !admitted {
		s.cancel(nil)
	} else if s.steps != nil {
		s.copySteps(clock.Now() - s.began)
	}
}

func (r *Rehearsal) ask(s *standIn, request Request) (admitted bool) {
	defer s.settle(false) // also if the limiter or an observer panics
	defer r.asking.Add(-1)
	defer observe.LogPanic("a dry run")
	grant, err := r.limiter.Enter(s, request)
	if err == nil {
		grant.MoveTo(&s.permit)
	}
	return err == nil
}

// settle ends the real call's pause. Only its first call counts.
func (s *standIn) settle(late bool) {
	s.settling.Do(func() {
		if late {
			s.steps = make(chan step, mostShrinks+1)
		}
		close(s.settled)
	})
}

// Done is called by a limiter that is about to make the stand-in wait. That ends the real
// call's pause, or else refuses a stand-in for which the queue has no place.
func (s *standIn) Done() <-chan struct{} {
	if s.surplus {
		s.cancel(refusal.CutShort{Err: ErrQueueFull})
	} else {
		s.settle(true)
	}
	return s.Context.Done()
}

// Value gives the real call's values. The stand-in's own context comes first, since
// package context finds the cause of an end by a value.
func (s *standIn) Value(key any) any {
	if key == (refusal.DryRunKey{}) {
		return true
	}
	if value := s.Context.Value(key); value != nil {
		return value
	}
	return s.caller.Value(key)
}

func (s *standIn) Shrink(weight int64) {
	if len(s.steps) < mostShrinks { // which keeps a place for the last step
		s.follow(step{weight: weight})
	}
}

func (s *standIn) Finish(_ Request, _ int64, result error) {
	if result != nil && s.caller.Err() == context.Canceled {
		s.cancel(nil) // the caller has left, as it would have left the queue
	}
	s.follow(step{last: true, result: result})
}

// follow applies a step of the real call at once, or passes it to a late stand-in's goroutine.
func (s *standIn) follow(next step) {
	if s.steps == nil {
		s.take(next)
		return
	}
	next.after = clock.Now() - s.began
	s.steps <- next
}

// copySteps repeats each step of the real call, later by the time that the stand-in waited.
func (s *standIn) copySteps(delay time.Duration) {
	for next := (step{}); !next.last; s.take(next) {
		next = <-s.steps
		select {
		case <-time.After(s.began + delay + next.after - clock.Now()):
		case <-s.Context.Done(): // the work would have been cut short, or the dry run is over
			next.result = ErrNoResult
		}
	}
}

func (s *standIn) take(next step) {
	defer observe.LogPanic("a dry run")
	if !next.last {
		s.permit.Shrink(next.weight)
		return
	}
	defer s.cancel(nil)
	s.permit.Finish(next.result)
}
