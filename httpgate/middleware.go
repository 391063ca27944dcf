package httpgate

import (
	"context"
	"fmt"
	"net/http"

	"github.com/permitgate/permitgate"
)

// Limit runs each request under a permit of l, until the handler returns, panics
// or calls [Release]. Streaming, flushing, hijacking and [http.ResponseController]
// work as usual; the ResponseWriter is wrapped only for a limiter that learns from
// results (see [WithOutcome]) or cancels work. Put an [http.TimeoutHandler]
// outside: it returns while its handler still runs.
//
// A request that gets no permit is answered with the code that [Status] gives,
// and with Retry-After if that is 429 or 503. Nothing of the request or of the
// error goes into the response. A refused HTTP/1 request keeps its connection
// unless its body is large or late. To that end a Connect or gRPC-Web client, which
// would not read the status text, gets none.
//
// A request waits for at most three quarters of the server's WriteTimeout and, if
// it has a body, of its ReadTimeout. Then it is refused with an error that matches
// [permitgate.ErrWaitTimeout].
//
// If the client leaves while its request waits, the handler does not run. The
// exception is an HTTP/1 request with an unread body, whose connection the server
// does not watch. Over HTTP/2, the unread bodies of waiting requests can fill the
// connection's window and stall an admitted upload. So bound the wait, or read
// bodies first as the ReadFirst example does.
func Limit(l permitgate.Limiter, opts ...Option) func(http.Handler) http.Handler {
	c, limiter := newConfig(opts), newLimiter(l)
	return func(next http.Handler) http.Handler {
		require(next != nil, "the handler is nil")
		return &handler{c, limiter, next}
	}
}

type handler struct {
	*config
	limiter
	next http.Handler
}

// ServeHTTP must not read a body while its request waits. An HTTP/1 read cannot
// be interrupted without ending the connection's context, and one left running
// races with the handler: in Hijack, and in the header that MaxBytesReader sets.
func (m *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m.exempts(r) {
		m.next.ServeHTTP(w, r)
		return
	}
	h, err := m.admit(r, m.describe(r), longestWait(r))
	if err != nil {
		m.turnAway(w, r, err)
		return
	}
	defer h.end()
	copied := r.WithContext(h)
	defer settle(copied, r)
	if m.learns || h.cancel != nil {
		m.serveWatched(w, copied, h, r.Context())
		return
	}
	m.next.ServeHTTP(w, copied)
}

func (m *handler) serveWatched(w http.ResponseWriter, r *http.Request, h *hold, caller context.Context) {
	sent := newAnswer(h)
	m.next.ServeHTTP(sent.watch(w), r)
	if sent.hijacked {
		return
	}
	if revoked := h.Err() != nil && caller.Err() == nil; revoked && sent.status == 0 {
		// The handler gave up as if its client had left. Silence would be a 200.
		m.respond(w, r, fmt.Errorf("%w: the limiter cancelled the request: %v", permitgate.ErrUnavailable, context.Cause(h)))
		return
	}
	if m.learns {
		sent.begin(http.StatusOK) // as the server will, if the handler has not
		h.finish(func() error { return m.outcome(r, sent.status, serverResult(h, sent)) })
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
