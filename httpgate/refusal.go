package httpgate

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/permitgate/permitgate"
)

// Status returns the status code for an error of a gate or a bulkhead:
//
//   - 503 for overload, a reset (whatever its reason) and a close
//   - 503 for an ended context, since the client may still be listening
//   - 413 for a weight above the capacity
//   - 500 for an invalid weight, and for anything else
//   - 200 for nil, which is no refusal
func Status(err error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case errors.Is(err, permitgate.ErrReset), // before the weights, which its reason may match
		errors.Is(err, permitgate.ErrClosed), errors.Is(err, permitgate.ErrOverloaded),
		errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	case errors.Is(err, permitgate.ErrTooHeavy):
		return http.StatusRequestEntityTooLarge
	default:
		return http.StatusInternalServerError
	}
}

// linger is how long a refused body has to arrive after the response. Closing
// with bytes unread resets the connection, which can lose the client that response.
const linger = 500 * time.Millisecond

// refuser returns the function that answers a request without a permit.
func (c *config) refuser() func(http.ResponseWriter, *http.Request, error) {
	respond, retryAfter := c.refuse, ""
	if respond == nil {
		respond, retryAfter = respondPlainly, defaultRetryAfter
	}
	if c.retryAfter != nil {
		retryAfter = *c.retryAfter
	}
	return func(w http.ResponseWriter, r *http.Request, err error) {
		if retryAfter != "" && Status(err) == http.StatusServiceUnavailable {
			w.Header().Set("Retry-After", retryAfter)
		}
		// To keep a connection, an HTTP/1 server awaits the body before it responds.
		unread := r.ProtoMajor == 1 && r.ContentLength != 0
		if unread {
			w.Header().Set("Connection", "close")
		}
		respond(w, r, err)
		if unread && w.Header().Get("Connection") == "close" {
			// Behind a writer that has no deadlines, ReadTimeout is the bound.
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(linger))
		}
	}
}

func respondPlainly(w http.ResponseWriter, _ *http.Request, err error) {
	status := Status(err)
	http.Error(w, http.StatusText(status), status)
}
