package httpgate

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
)

var errOutOfTime = fmt.Errorf("%w: the server's ReadTimeout or WriteTimeout is near", permitgate.ErrWaitTimeout)

// admit enters the limiter, and waits no longer than bound unless that is 0.
//
// A server's timeouts run while its request waits, and end no context over
// HTTP/1. Moving the deadlines would be wrong: they cannot be read, an outer
// handler may have set its own, and some writers have none. So the wait is cut short.
func (l limiter) admit(r *http.Request, request permitgate.Request, bound time.Duration) (*hold, error) {
	ctx := r.Context()
	var wait *boundedWait
	if bound > 0 {
		wait = &boundedWait{Context: ctx, bound: bound}
		ctx = wait
	}
	grant, err := l.enter(ctx, request)
	waited, inTime := wait.stop()
	switch {
	case !inTime && err == nil:
		grant.Finish(permitgate.ErrNoResult) // its context, if it has one, has ended
		return nil, errOutOfTime
	case !inTime:
		return nil, errOutOfTime
	case err != nil:
		return nil, err
	}
	h := newHold(r.Context(), grant)
	h.waited = waited
	return h, nil
}

// longestWait leaves a quarter of the server's nearest timeout for the handler or
// the refusal. It is 0 if there is no timeout.
func longestWait(r *http.Request) time.Duration {
	server := serverOf(r.Context())
	if server == nil {
		return 0
	}
	timeout := server.WriteTimeout
	if read := server.ReadTimeout; read > 0 && r.ContentLength != 0 && (timeout <= 0 || read < timeout) {
		timeout = read
	}
	return timeout - timeout/4
}

// serverOf returns the server whose request ctx belongs to, or nil.
func serverOf(ctx context.Context) *http.Server {
	server, _ := ctx.Value(http.ServerContextKey).(*http.Server)
	return server
}

// A boundedWait is a context that times out, counting from the first call of
// Done. So a request that is admitted at once pays for no timer.
type boundedWait struct {
	context.Context
	bound time.Duration // for the waits in this queue and in outer ones together
	start sync.Once
	alarm atomic.Pointer[alarm] // nil until started
}

type alarm struct {
	ctx   context.Context // lives no longer than the server's request
	timer *time.Timer
	since time.Time // when the wait began, less the time spent in outer queues
}

func (w *boundedWait) Done() <-chan struct{} {
	w.start.Do(func() {
		ctx, cancel := context.WithCancelCause(w.Context)
		before := w.waitedBefore()
		timer := time.AfterFunc(w.bound-before, func() { cancel(errOutOfTime) })
		w.alarm.Store(&alarm{ctx, timer, time.Now().Add(-before)})
	})
	return w.current().Done()
}

func (w *boundedWait) Err() error {
	ctx := w.current()
	err := ctx.Err()
	if err != nil && context.Cause(ctx) == errOutOfTime {
		return context.DeadlineExceeded
	}
	return err
}

func (w *boundedWait) Value(key any) any { return w.current().Value(key) }

func (w *boundedWait) current() context.Context {
	if a := w.alarm.Load(); a != nil {
		return a.ctx
	}
	return w.Context
}

func (w *boundedWait) waitedBefore() time.Duration {
	if outer := holdOf(w.Context); outer != nil {
		return outer.waited
	}
	return 0
}

// stop ends the count, after which the context is as good as the request's own:
// a grant's may derive from it. It is safe on nil.
func (w *boundedWait) stop() (waited time.Duration, inTime bool) {
	if w == nil {
		return 0, true
	}
	w.start.Do(func() {})
	a := w.alarm.Load()
	if a == nil {
		return w.waitedBefore(), true
	}
	return time.Since(a.since), a.timer.Stop()
}
