package httpgate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/permitgate/permitgate"
)

// LimitTransport returns a RoundTripper that sends each request through next, or
// [http.DefaultTransport] if that is nil, under a permit of l. A request that gets
// no permit is not sent, and fails with the limiter's error. If its context ended
// with a cause, the error matches that too. A request that a reverse proxy passes
// on waits no longer than it would in [Limit].
//
// The permit is held until the response body is closed, is read to its end or to
// an error, or the request's context ends. A response known to be empty releases
// it at once. The body of a "101 Switching Protocols" stays writable and, like its
// connection, outlives the context. So does its permit, unless the context is that
// of a request to a server, as in a reverse proxy.
func LimitTransport(l permitgate.Limiter, next http.RoundTripper, opts ...TransportOption) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return &transport{newConfig(opts), newLimiter(l), next}
}

type transport struct {
	*config
	limiter
	next http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	h, err := t.prepare(r)
	switch {
	case err != nil:
		return nil, err
	case h == nil:
		return t.next.RoundTrip(r)
	}
	x := &exchange{hold: h, transport: t, request: r}
	defer func() {
		if x.body == nil { // nothing is left to hold the permit
			x.end()
		}
	}()

	sent := r
	if h.cancel != nil {
		sent = r.WithContext(h.Context)
	}
	response, err := t.next.RoundTrip(sent)
	if err != nil || response == nil {
		x.report(err)
		return response, err
	}
	x.follow(response)
	return response, nil
}

// prepare returns the request's hold, which is nil if it is exempt. Otherwise it
// closes the body, as a RoundTripper must, even if a function of the user's panics.
func (t *transport) prepare(r *http.Request) (*hold, error) {
	unsent := r.Body
	defer func() {
		if unsent != nil {
			_ = unsent.Close()
		}
	}()
	if t.exempts(r) {
		unsent = nil
		return nil, nil
	}
	var bound time.Duration
	if r.RequestURI != "" { // a proxy is passing on its server's request; http.Client sends no such
		bound = longestWait(r)
	}
	h, err := t.admit(r, t.describe(r), bound)
	if err != nil {
		return nil, withCause(r.Context(), err)
	}
	unsent = nil
	return h, nil
}

// CloseIdleConnections is what [http.Client.CloseIdleConnections] looks for.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.next}).CloseIdleConnections()
}

// withCause adds the cause to a context's error, as net/http gives it in flight.
func withCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil && errors.Is(err, ctx.Err()) && !errors.Is(err, cause) {
		return causedError{fmt.Errorf("%w: %w", err, cause)}
	}
	return err
}

// A causedError keeps the method that url.Error looks for, which does not unwrap.
type causedError struct{ error }

func (e causedError) Unwrap() error { return e.error }
func (e causedError) Timeout() bool { return errors.Is(e.error, context.DeadlineExceeded) }
