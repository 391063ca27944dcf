package httpgate

import (
	"context"
	"net/http"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/internal/admission"
)

// Middleware runs each request under a permit of g, until the handler returns,
// panics or calls [Release]. The handler gets the server's own ResponseWriter,
// so flushing and hijacking work as usual.
//
// A request that gets no permit is answered with the code that [Status] gives,
// and with Retry-After if that is 503. Nothing of the request or of the error
// goes into the response. If the client leaves while its request waits, the
// handler does not run; [WithReadAhead] has the exceptions.
func Middleware(g *permitgate.Gate, opts ...Option) func(http.Handler) http.Handler {
	return middleware(admission.Gate[*http.Request](g), opts)
}

// BulkheadMiddleware is like [Middleware], but takes the permit from b under the
// key that keyOf returns. Derive the key from an authenticated identity: a client
// that can make up keys gets a fresh limit with each.
func BulkheadMiddleware(b *bulkhead.Bulkhead, keyOf func(*http.Request) string, opts ...Option) func(http.Handler) http.Handler {
	admission.Require(keyOf != nil, "the key function is nil")
	return middleware(admission.Bulkhead(b, func(_ context.Context, r *http.Request) string { return keyOf(r) }), opts)
}

// Release gives back the permits of the request that ctx belongs to, those of
// every middleware of this package around the handler. A long-lived handler,
// such as an event stream, calls it once its costly part is over. From then on
// Drain does not wait for that handler.
//
// It can be repeated, is safe from any goroutine, and does nothing for a request
// that holds no permit.
func Release(ctx context.Context) { admission.Release[*http.Request](ctx) }

func middleware(acquire admission.Limiter[*http.Request], opts []Option) func(http.Handler) http.Handler {
	c := newConfig(opts)
	refuse := c.refuser()
	return func(next http.Handler) http.Handler {
		admission.Require(next != nil, "the handler is nil")
		return http.HandlerFunc(func(w http.ResponseWriter, original *http.Request) {
			if c.exempt(original) {
				next.ServeHTTP(w, original)
				return
			}
			r := readAhead(original, c.readAhead)
			defer func() { removeUploads(r, original) }()

			permit, err := acquire(r.Context(), r, c.weigh(r))
			if err != nil {
				refuse(w, r, err)
				return
			}
			defer permit.Release()
			r = r.WithContext(admission.Remember[*http.Request](r.Context(), permit))
			next.ServeHTTP(w, r)
		})
	}
}

// removeUploads deletes the temporary files of a form that was parsed on a copy
// of the request. The server does that only for the original.
func removeUploads(copied, original *http.Request) {
	if form := copied.MultipartForm; form != nil && form != original.MultipartForm {
		_ = form.RemoveAll() // the response is under way, so there is nobody to tell
	}
}
