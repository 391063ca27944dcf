package httpgate

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/permitgate/permitgate"
)

// Status returns the status code for a limiter's error:
//
//   - 429 for a key's own limit, since proxies eject a backend that sends 5xx
//   - 503 for other overload, a shrink, a reset (whatever its reason) and a close
//   - 503 for an ended context, since the client may still be listening
//   - 413 for a weight above the capacity
//   - 500 for an invalid weight, and for anything else
//   - 200 for nil, which is no refusal
func Status(err error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, permitgate.ErrReset): // first, as its reason may match any other
		return http.StatusServiceUnavailable
	case errors.Is(err, permitgate.ErrKeyLimit):
		return http.StatusTooManyRequests
	case errors.Is(err, permitgate.ErrOverloaded), errors.Is(err, permitgate.ErrClosed), errors.Is(err, permitgate.ErrShrunk),
		errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	case errors.Is(err, permitgate.ErrTooHeavy):
		return http.StatusRequestEntityTooLarge
	default:
		return http.StatusInternalServerError
	}
}

// turnAway answers a request that got no permit.
func (c *config) turnAway(w http.ResponseWriter, r *http.Request, err error) {
	// To keep a connection, an HTTP/1 server awaits the body before it responds.
	if r.ProtoMajor == 1 && r.ContentLength != 0 {
		c.turnAwayUpload(w, r, err)
		return
	}
	c.respond(w, r, err)
}

func (c *config) respond(w http.ResponseWriter, r *http.Request, err error) {
	status := Status(err)
	if c.retryAfter != "" && (status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests) {
		w.Header().Set("Retry-After", c.retryAfter)
	}
	switch {
	case c.refuse != nil:
		c.refuse(w, r, err)
	case isHTTP1RPC(r):
		w.WriteHeader(status) // its client would leave a text unread, and so drop the connection
	default:
		http.Error(w, http.StatusText(status), status)
	}
}

// isHTTP1RPC recognizes a POST of Connect, gRPC-Web or gRPC.
func isHTTP1RPC(r *http.Request) bool {
	return r.ProtoMajor == 1 && r.Method == http.MethodPost &&
		(r.Header.Get("Connect-Protocol-Version") != "" || strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"))
}
