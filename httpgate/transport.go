package httpgate

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/permitgate/permitgate"
)

// LimitTransport returns a RoundTripper that sends each request through next, or
// [http.DefaultTransport] if that is nil, under a permit of l. A request that gets
// no permit is not sent, and fails with the limiter's error. If its context ended
// with a cause, the error matches that too. If nothing else bounds its wait,
// [WithMaxWait] does. A request that a reverse proxy passes on waits as it would in
// [Limit], and [Refuse] is the ErrorHandler for that proxy.
//
// The permit is held until the response body is closed, is read to its end or to
// an error, or the request's context ends. A body that is forgotten gives it back
// when it is garbage collected, and a response known to be empty does so at once.
//
// The body of a "101 Switching Protocols" stays writable and, like its connection,
// outlives the context. So does its permit, unless the context is that of a
// request to a server, as in a reverse proxy.
func LimitTransport(l permitgate.Limiter, next http.RoundTripper, opts ...TransportOption) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	t := &transport{newLimiter(l, newConfig(opts)), next}
	t.bodies.sendsOn = true
	return t
}

type transport struct {
	*limiter
	next http.RoundTripper
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	x, err := t.prepare(r)
	switch {
	case err != nil:
		return nil, err
	case x == nil:
		return t.next.RoundTrip(t.withOrigin(r, permitgate.PriorityNormal))
	}
	defer func() {
		if x.body == nil { // nothing is left to hold the permit
			x.end()
		}
	}()

	response, err := t.next.RoundTrip(t.withOrigin(x.outgoing(), x.priority))
	if err != nil || response == nil {
		x.report(err)
		return response, err
	}
	return x.follow(response), nil
}

// prepare returns the request's exchange, which is nil if it is exempt. Otherwise it
// closes the body, as a RoundTripper must, even if a function of the user's panics.
func (t *transport) prepare(r *http.Request) (*exchange, error) {
	x, unsent := &exchange{transport: t, request: r}, r.Body
	defer func() {
		if unsent == nil {
			return
		}
		if ahead := x.wait.readAhead(); ahead != nil {
			unsent = ahead
		}
		_ = unsent.Close()
	}()
	if t.exempts(r) {
		unsent = nil
		return nil, nil
	}
	described := t.describe(r, host(r))
	x.priority = described.Priority
	// Only a proxy that passes on its server's request sets RequestURI. An http.Client refuses to.
	if err := t.admit(r.Context(), &x.hold, r, described, r.RequestURI != ""); err != nil {
		return nil, withCause(r.Context(), err)
	}
	unsent = nil
	return x, nil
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
