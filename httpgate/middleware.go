package httpgate

import (
	"net/http"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

// Middleware runs each request under a permit of g, until the handler returns,
// panics or calls [Release]. The handler gets the server's own ResponseWriter and
// request body, so streaming, flushing and hijacking work as usual. Put an
// [http.TimeoutHandler] outside: it returns while its handler still runs.
//
// A request that gets no permit is answered with the code that [Status] gives,
// and with Retry-After if that is 503. Nothing of the request or of the error
// goes into the response. Refusing an HTTP/1 request that has a body closes its
// connection.
//
// If the client leaves while its request waits, the handler does not run. The
// exception is an HTTP/1 request with an unread body, whose connection the server
// does not watch. Over HTTP/2, the unread bodies of waiting requests can fill the
// connection's window and stall an admitted upload. So bound the wait, or read
// bodies first as the ReadFirst example does.
func Middleware(g *permitgate.Gate, opts ...Option) func(http.Handler) http.Handler {
	require(g != nil, "the gate is nil")
	return middleware(opts, func(r *http.Request, weight int64) (releaser, error) {
		return g.AcquireN(r.Context(), weight)
	})
}

// BulkheadMiddleware is like [Middleware], but takes the permit from b under the
// key that keyOf returns. Derive the key from an authenticated identity: a client
// that can make up keys gets a fresh limit with each.
func BulkheadMiddleware(b *bulkhead.Bulkhead, keyOf func(*http.Request) string, opts ...Option) func(http.Handler) http.Handler {
	require(b != nil, "the bulkhead is nil")
	require(keyOf != nil, "the key function is nil")
	return middleware(opts, func(r *http.Request, weight int64) (releaser, error) {
		return b.AcquireN(r.Context(), keyOf(r), weight)
	})
}

// middleware must not read a body while its request waits. An HTTP/1 read cannot
// be interrupted without ending the connection's context, and one left running
// races with the handler: in Hijack, and in the header that MaxBytesReader sets.
func middleware(opts []Option, acquire func(*http.Request, int64) (releaser, error)) func(http.Handler) http.Handler {
	c := newConfig(opts)
	refuse := c.refuser()
	return func(next http.Handler) http.Handler {
		require(next != nil, "the handler is nil")
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.exempt(r) {
				next.ServeHTTP(w, r)
				return
			}
			permit, err := acquire(r, c.weigh(r))
			if err != nil {
				refuse(w, r, err)
				return
			}
			defer permit.Release()
			copied := r.WithContext(holding(r.Context(), permit))
			defer settle(copied, r)
			next.ServeHTTP(w, copied)
		})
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
