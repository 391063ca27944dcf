package httpgate

import (
	"context"
	"io"
	"net/http"
	"reflect"

	"github.com/permitgate/permitgate"
)

// An exchange is a client's admitted request. It must not refer to the response
// that the caller gets, or that response could never be collected.
type exchange struct {
	hold
	transport *transport
	request   *http.Request
	priority  permitgate.Priority // that the options name

	status  int           // 0 until there is a response
	body    io.ReadCloser // nil unless a heldBody stands in for it
	unwatch func() bool   // nil unless a context's end is awaited
}

// outgoing returns the request to send.
func (x *exchange) outgoing() *http.Request {
	ahead := x.wait.readAhead()
	switch {
	case ahead != nil:
		// The next transport should close the body, but the budget must not depend on that.
		ahead.discardWith(x.request.Context())
		sent := ahead.request.WithContext(x.Context)
		new(handlerBody).install(x.request, sent)
		return sent
	case x.cancel != nil:
		return x.request.WithContext(x.Context)
	default:
		return x.request
	}
}

// follow decides how long the response keeps the permit, and returns the caller's response.
func (x *exchange) follow(response *http.Response) *http.Response {
	x.status = response.StatusCode
	if connection, ok := response.Body.(io.Writer); ok && x.status == http.StatusSwitchingProtocols {
		held := x.holdBody(response)
		held.response.Body = &switched{held, connection}
		x.unwatch = context.AfterFunc(x.Context, x.contextEndedAfterSwitch)
		return &held.response
	}
	if !isEmpty(x.request, response) {
		// The transport abandons the response when the context ends, and callers that
		// see as much often never close it.
		x.unwatch = context.AfterFunc(x.Context, func() { x.report(x.Err()) })
		return &x.holdBody(response).response
	}
	x.report(nil)
	if x.cancel != nil && !isSpent(response.Body) {
		// Trailers or an upload may be under way, so the context must last until Close.
		return &x.holdBody(response).response
	}
	return response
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
