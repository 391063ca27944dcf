package httpgate

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"reflect"
)

// An exchange is a client's admitted request. Once there is a response, it can
// stand in for the body, and hold the permit until that is done with.
type exchange struct {
	*hold
	transport *transport
	request   *http.Request

	status  int           // 0 until there is a response
	body    io.ReadCloser // nil unless the exchange stands in for it
	unwatch func() bool   // nil unless a context's end is awaited
}

// follow decides how long the response keeps the permit.
func (x *exchange) follow(response *http.Response) {
	x.status = response.StatusCode
	if connection, ok := response.Body.(io.Writer); ok && x.status == http.StatusSwitchingProtocols {
		x.body, response.Body = response.Body, &switched{exchangeBody{x}, connection}
		x.unwatch = context.AfterFunc(x.Context, x.contextEndedAfterSwitch)
		return
	}
	if !isEmpty(x.request, response) {
		x.body, response.Body = response.Body, exchangeBody{x}
		// The transport abandons the response when the context ends, and callers that
		// see as much often never close it.
		x.unwatch = context.AfterFunc(x.Context, func() { x.report(x.Err()) })
		return
	}
	x.report(nil)
	if x.cancel != nil && !isSpent(response.Body) {
		// Trailers or an upload may be under way, so the context must last until Close.
		x.body, response.Body = response.Body, exchangeBody{x}
	}
}

// contextEndedAfterSwitch stands in for net/http, which has let go of the connection.
func (x *exchange) contextEndedAfterSwitch() {
	caller := x.request.Context()
	switch {
	case caller.Err() == nil: // the limiter has cancelled the work
		_ = x.body.Close()
		x.end()
	case caller.Value(http.ServerContextKey) != nil:
		// httputil.ReverseProxy drops the body unclosed if it cannot switch its own
		// client. The connection stays open, since another handler may have kept it.
		x.end()
	}
}

// report gives the permit back. The error is what cut the exchange short, or nil.
func (x *exchange) report(err error) {
	if !x.transport.learns || x.status == http.StatusSwitchingProtocols {
		x.finish(nil)
		return
	}
	x.finish(func() error {
		return x.transport.outcome(x.request, x.status, clientResult(x.Context, x.status, err))
	})
}

func (x *exchange) done(err error) {
	if x.unwatch != nil {
		x.unwatch()
	}
	defer x.end()
	x.report(err)
}

// isEmpty trusts a ContentLength of 0 only if the server gave it, or over HTTP/2,
// which has no http.NoBody. A response that was made by hand may just leave it unset.
func isEmpty(r *http.Request, response *http.Response) bool {
	return response.Body == nil || response.Body == http.NoBody || r.Method == http.MethodHead ||
		response.StatusCode == http.StatusNoContent || response.StatusCode == http.StatusNotModified ||
		response.ContentLength == 0 && (response.ProtoMajor >= 2 || response.Header.Get("Content-Length") == "0")
}

// isSpent reports whether an empty body has no stream behind it. Those of HTTP/2
// are unexported but, like http.NoBody, have no state.
func isSpent(body io.ReadCloser) bool {
	return body == nil || reflect.TypeOf(body).Size() == 0
}

// An exchangeBody is a response body with its request's permit.
type exchangeBody struct{ x *exchange }

func (b exchangeBody) Read(p []byte) (int, error) {
	n, err := b.x.body.Read(p)
	if err == io.EOF {
		b.x.done(nil)
	} else if err != nil {
		b.x.done(err)
	}
	return n, err
}

// Close releases last, or the next request could start beside this one.
func (b exchangeBody) Close() error {
	defer b.x.done(b.x.Err())
	return b.x.body.Close()
}

// switched is the body of a response that switched protocols.
type switched struct {
	exchangeBody
	io.Writer
}

// CloseWrite is how httputil.ReverseProxy passes on a half-close.
func (s *switched) CloseWrite() error {
	if half, ok := s.Writer.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return fmt.Errorf("CloseWrite: %w", http.ErrNotSupported)
}
