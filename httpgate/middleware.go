package httpgate

import (
	"context"
	"net/http"

	"github.com/permitgate/permitgate"
)

// Limit runs each request under a permit of l, until the handler returns, panics
// or calls [Release]. Streaming, flushing, hijacking and [http.ResponseController]
// work as usual. Put an [http.TimeoutHandler] outside: it returns while its handler
// still runs.
//
// The handler's context marks the start of a user's request, as [permitgate.Begin] does,
// unless the request is marked already.
//
// A request that gets no permit is answered with the code that [Status] gives,
// and with Retry-After if that is 429 or 503. Nothing of the request or of the
// error goes into the response. A refused HTTP/1 request keeps its connection
// unless its body is large or late. To that end a Connect or gRPC-Web client, which
// would not read the status text, gets none.
//
// A request waits for at most three quarters of the server's WriteTimeout and, if
// it has a body, of its ReadTimeout. If nothing bounds its wait, [WithMaxWait] does.
// Then it is refused with an error that matches [permitgate.ErrWaitTimeout].
//
// The body of a waiting request is read into memory, within [WithMaxQueuedBytes].
// So it cannot stall the other uploads of an HTTP/2 connection, and the handler
// does not run if the client leaves, unless an HTTP/1 body is above 64 KiB.
//
// If l cancels a handler that has not answered, the client gets 503. A success that
// the cancellation may have cut short is aborted with [http.ErrAbortHandler].
func Limit(l permitgate.Limiter, opts ...Option) func(http.Handler) http.Handler {
	limiter := newLimiter(l, newConfig(opts))
	return func(next http.Handler) http.Handler {
		require(next != nil, "the handler is nil")
		return &handler{limiter, next}
	}
}

type handler struct {
	*limiter
	next http.Handler
}

// A visit is all that the middleware keeps for one request, in one allocation.
type visit struct {
	hold
	mark    marked
	request http.Request // the copy that the handler gets
	answer  answer       // unused unless the writer is wrapped
	body    *handlerBody // nil if the request has none, and unused unless that is wrapped
}

// newVisit makes room for a body only if there is one. Most of the middleware's time goes to
// this allocation and to collecting it, in proportion to its size.
func newVisit(r *http.Request) *visit {
	if !hasBody(r) {
		return new(visit)
	}
	upload := new(struct {
		visit visit
		body  handlerBody
	})
	upload.visit.body = &upload.body
	return &upload.visit
}

func (m *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m.exempts(r) {
		m.serveExempt(w, r)
		return
	}
	described := m.describe(r, m.pattern(r)) // first, as the user's functions may replace the body
	v := newVisit(r)
	defer v.finishReadAhead(w) // last, as it can block and so must hold no permit
	v.mark.begin(r.Context(), m.claim(r))
	described.Priority = v.mark.rank(described.Priority)
	err := m.admit(&v.mark, &v.hold, r, described, true)
	ahead, request := v.wait.readAhead(), r
	if ahead != nil {
		request = ahead.request
	}
	if err == nil && ahead != nil && !ahead.awaitHandOver() {
		v.end()
		err = errBodyStalled
	}
	if err != nil {
		m.turnAway(w, request, err)
		return
	}
	defer v.end()
	v.request = *request.WithContext(&v.hold) // inlined, so its own copy stays on the stack
	copied := &v.request
	defer settle(copied, r)

	// The writer is wrapped to find the result, to catch a cut answer, or to hand a
	// hijacker what was read ahead.
	watched := m.learns || v.cancel != nil || ahead != nil && ahead.isHTTP1
	// The body is wrapped where the copy or the wrapped writer would lose something.
	isHTTP1Upload := r.ProtoMajor == 1 && hasBody(copied)
	if ahead != nil || isHTTP1Upload && (watched || r.ContentLength < 0) {
		v.body.install(r, copied)
		v.body.findsLimit = isHTTP1Upload && watched
		if ahead != nil && ahead.isHTTP1 {
			v.body.deadlines = w
		}
	}
	if watched {
		m.serveWatched(w, copied, v)
		return
	}
	m.next.ServeHTTP(w, copied)
}

// serveExempt marks a request only to pass on what its client has said of it.
func (m *handler) serveExempt(w http.ResponseWriter, r *http.Request) {
	claim := m.claim(r)
	if claim.Began.IsZero() {
		m.next.ServeHTTP(w, r)
		return
	}
	mark := new(marked)
	mark.begin(r.Context(), claim)
	copied := r.WithContext(mark)
	defer settle(copied, r)
	m.next.ServeHTTP(w, copied)
}

func (m *handler) serveWatched(w http.ResponseWriter, r *http.Request, v *visit) {
	var before http.Header
	if v.cancel != nil && len(w.Header()) > 0 {
		before = w.Header().Clone()
	}
	sent := &v.answer
	m.next.ServeHTTP(sent.watch(w, v), r)
	if sent.hijacked {
		return
	}
	revoked := v.revoked.Load()
	if revoked && sent.status == 0 {
		m.refuseRevoked(w, r, before, context.Cause(v.Context))
		return
	}
	cut := revoked && sent.mayBeCut()
	sent.closeIfOverLimit()
	if m.learns {
		sent.begin(http.StatusOK) // as the server will, if the handler has not
		v.finish(func() error { return m.outcome(r, sent.status, serverResult(v.Context, sent)) })
	}
	if cut {
		v.end()
		v.finishReadAhead(w) // first, as abort may hijack the connection
		abort(w, r)
	}
}

func (v *visit) finishReadAhead(w http.ResponseWriter) {
	if ahead := v.wait.readAhead(); ahead != nil {
		ahead.finish(w)
	}
}

// settle makes up for the handler having had a copy of the request.
func settle(copied, original *http.Request) {
	// Outer handlers label routes by this. It is written only where a ServeMux
	// would have written it, and on the same goroutine, so it adds no race.
	if copied.Pattern != original.Pattern {
		original.Pattern = copied.Pattern
	}
	// The server deletes a form's temporary files only for the original.
	if form := copied.MultipartForm; form != nil && form != original.MultipartForm {
		_ = form.RemoveAll() // the response is under way, so there is nobody to tell
	}
}
