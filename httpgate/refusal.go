package httpgate

import (
	"context"
	"net/http"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/admission"
)

// Status returns the status code for an error of a gate or a bulkhead:
//
//   - 503 for overload, a reset (whatever its reason) and a close
//   - 503 for an ended context, since the client may still be listening
//   - 413 for a weight above the capacity
//   - 500 for an invalid weight, and for anything else
func Status(err error) int {
	switch admission.Cause(err) {
	case permitgate.ErrOverloaded, permitgate.ErrReset, permitgate.ErrClosed, context.Canceled, context.DeadlineExceeded:
		return http.StatusServiceUnavailable
	case permitgate.ErrTooHeavy:
		return http.StatusRequestEntityTooLarge
	default:
		return http.StatusInternalServerError
	}
}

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
		respond(w, r, err)
	}
}

func respondPlainly(w http.ResponseWriter, _ *http.Request, err error) {
	status := Status(err)
	http.Error(w, http.StatusText(status), status)
}
