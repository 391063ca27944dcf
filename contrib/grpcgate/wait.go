package grpcgate

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
)

// defaultMaxWait ends a wait that nothing else would end. It is httpgate's too.
const defaultMaxWait = 30 * time.Second

var errWaitedLong = fmt.Errorf("%w: see grpcgate.WithMaxWait", permitgate.ErrWaitTimeout)

// cutShort is the cause of a wait that has lasted too long. This library's limiters tell
// their observers of a cause's Refusal, so that they see overload and not a caller that left.
type cutShort struct{}

func (cutShort) Error() string  { return errWaitedLong.Error() }
func (cutShort) Refusal() error { return errWaitedLong }

// A wait is the context under which a call enters its limiter. A limiter asks for
// Done only when the call has to wait, so the first call of Done starts the timer.
//
// It is a simpler copy of httpgate's: change both.
type wait struct {
	context.Context // the call's
	interceptor     *interceptor

	start sync.Once
	alarm atomic.Pointer[alarm] // nil unless Done was called before stop, and the wait needs a bound
}

type alarm struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
}

func (w *wait) Done() <-chan struct{} {
	w.start.Do(w.begin)
	return w.current().Done()
}

func (w *wait) Err() error {
	ctx := w.current()
	err := ctx.Err()
	if err != nil && context.Cause(ctx) == (cutShort{}) {
		return context.DeadlineExceeded
	}
	return err
}

func (w *wait) Value(key any) any { return w.current().Value(key) }

func (w *wait) current() context.Context {
	if a := w.alarm.Load(); a != nil {
		return a.ctx
	}
	return w.Context
}

func (w *wait) begin() {
	i := w.interceptor
	if _, hasDeadline := w.Deadline(); i.maxWait == 0 || hasDeadline && !i.maxWaitGiven {
		return
	}
	ctx, cancel := context.WithCancelCause(w.Context)
	w.alarm.Store(&alarm{ctx, cancel, time.AfterFunc(i.maxWait, func() { cancel(cutShort{}) })})
}

// stop is called once Enter has returned, and reports whether that was in time. If
// so the context is as good as the call's own from now on, as a grant's context may
// derive from it.
func (w *wait) stop() (inTime bool) {
	w.start.Do(func() {})
	a := w.alarm.Load()
	return a == nil || a.timer.Stop()
}

// detach frees the call's context of the alarm's, once no grant depends on it.
// A client's context can outlive any number of calls.
func (w *wait) detach() {
	if a := w.alarm.Load(); a != nil {
		a.cancel(nil)
	}
}
