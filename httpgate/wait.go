package httpgate

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/refusal"
)

// defaultMaxWait ends a wait that nothing else would end. It is long so that it
// refuses nothing that a working queue would serve, and is no substitute for a
// short bound on the limiter.
const defaultMaxWait = 30 * time.Second

var (
	errTimeoutNear = fmt.Errorf("%w: the server's ReadTimeout or WriteTimeout is near", permitgate.ErrWaitTimeout)
	errWaitedLong  = fmt.Errorf("%w: see httpgate.WithMaxWait", permitgate.ErrWaitTimeout)
)

// A wait is the context under which a request enters its limiter. A limiter asks
// for Done only when the request has to wait, so the first call of Done starts
// the timer and the reading of the body. Any other request pays for neither.
//
// contrib/grpcgate has a simpler copy: change both.
type wait struct {
	context.Context // the request's
	limiter         *limiter
	request         *http.Request
	inbound         bool // a server received the request, so that server's timeouts are running

	start  sync.Once
	queued atomic.Pointer[queued] // nil unless Done was called before stop
}

// queued is the state that only a waiting request needs.
type queued struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	since  time.Time
	took   time.Duration // set by stop

	timer   *time.Timer // nil if the wait needs no bound from this package
	timeout error       // the refusal when the timer fires
	ahead   *readAhead  // nil if the body, if there is one, can wait unread
}

func (q *queued) cutShort(err error) { q.cancel(refusal.CutShort{Err: err}) }

func (w *wait) Done() <-chan struct{} {
	w.start.Do(w.begin)
	return w.current().Done()
}

func (w *wait) Err() error {
	q := w.queued.Load()
	if q == nil {
		return w.Context.Err()
	}
	err := q.ctx.Err()
	if err != nil && context.Cause(q.ctx) == (refusal.CutShort{Err: q.timeout}) {
		return context.DeadlineExceeded
	}
	return err
}

func (w *wait) Value(key any) any { return w.current().Value(key) }

func (w *wait) current() context.Context {
	if q := w.queued.Load(); q != nil {
		return q.ctx
	}
	return w.Context
}

func (w *wait) begin() {
	q := &queued{since: time.Now()}
	q.ctx, q.cancel = context.WithCancelCause(w.Context)
	var bound time.Duration
	if bound, q.timeout = w.bound(); q.timeout != nil {
		q.timer = time.AfterFunc(bound, func() { q.cutShort(q.timeout) })
	}
	q.ahead = startReadAhead(w.request, w.inbound, &w.limiter.bodies, q.cutShort)
	w.queued.Store(q)
}

// bound returns how long the request may wait, and the error for waiting longer.
// The error is nil if this package sets no bound.
func (w *wait) bound() (time.Duration, error) {
	own := w.limiter.maxWait
	if shared := w.serversBound(); shared > 0 {
		left := shared - timeQueued(w.Context)
		if !w.limiter.maxWaitGiven || own == 0 || left < own {
			return left, errTimeoutNear
		}
	}
	if _, hasDeadline := w.Deadline(); own == 0 || hasDeadline && !w.limiter.maxWaitGiven {
		return 0, nil
	}
	return own, errWaitedLong
}

// serversBound leaves a quarter of the server's nearest timeout for the handler or
// the refusal. It is 0 if there is no timeout.
//
// A server's timeouts run while its request waits, and end no context over
// HTTP/1. Moving the deadlines would be wrong: they cannot be read, an outer
// handler may have set its own, and some writers have none. So the wait is cut short.
func (w *wait) serversBound() time.Duration {
	server := serverOf(w.Context)
	if server == nil || !w.inbound {
		return 0
	}
	timeout := server.WriteTimeout
	if read := server.ReadTimeout; read > 0 && w.request.ContentLength != 0 && (timeout <= 0 || read < timeout) {
		timeout = read
	}
	return timeout - timeout/4
}

// stop is called once Enter has returned. It returns the refusal if this package
// cut the wait short. Otherwise the context is as good as the request's own from
// now on, as a grant's context may derive from it.
func (w *wait) stop() error {
	w.start.Do(func() {})
	q := w.queued.Load()
	if q == nil {
		return nil
	}
	q.took = time.Since(q.since)
	var err error
	if q.ahead != nil {
		err = q.ahead.stop()
	}
	if q.timer != nil && !q.timer.Stop() {
		return q.timeout
	}
	return err
}

// detach frees the request's context of the wait's, once no grant depends on it.
// A client's context can outlive any number of requests.
func (w *wait) detach() {
	if q := w.queued.Load(); q != nil {
		q.cancel(nil)
	}
}

// readAhead returns nil unless the reading of the body has begun.
func (w *wait) readAhead() *readAhead {
	if q := w.queued.Load(); q != nil && q.ahead != nil && q.ahead.begun() {
		return q.ahead
	}
	return nil
}

// timeQueued adds up the waits of the middlewares that have admitted ctx's request.
func timeQueued(ctx context.Context) (total time.Duration) {
	for h := holdOf(ctx); h != nil; h = holdOf(h.Context) {
		if q := h.wait.queued.Load(); q != nil {
			total += q.took
		}
	}
	return total
}

// serverOf returns the server whose request ctx belongs to, or nil.
func serverOf(ctx context.Context) *http.Server {
	server, _ := ctx.Value(http.ServerContextKey).(*http.Server)
	return server
}
