package httpgate

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"

	"github.com/permitgate/permitgate"
)

// longestRetryAfter is the most seconds that the default Retry-After asks for.
const longestRetryAfter = 5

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

// Refuse writes the default refusal for err: the code that [Status] gives, its
// status text and, for 429 and 503, a Retry-After of 1 to 5 seconds unless one is
// set. An error that is no limiter's gets 502, as the next hop's failure.
//
// Use it as the ErrorHandler of a [net/http/httputil.ReverseProxy] whose transport
// is limited, or in a handler that passes on the refusal of a service that it called.
// It logs nothing.
func Refuse(w http.ResponseWriter, r *http.Request, err error) {
	status := passedOnStatus(r, err)
	if isWorthRetrying(status) && w.Header().Get("Retry-After") == "" {
		w.Header().Set("Retry-After", spreadRetryAfter())
	}
	writeRefusal(w, r, status)
}

func passedOnStatus(r *http.Request, err error) int {
	if isRefusal(r, err) {
		return Status(err)
	}
	return http.StatusBadGateway
}

// isRefusal reports whether a limiter could have returned err.
func isRefusal(r *http.Request, err error) bool {
	for _, refusal := range [...]error{
		permitgate.ErrOverloaded, permitgate.ErrReset, permitgate.ErrClosed,
		permitgate.ErrTooHeavy, permitgate.ErrInvalidWeight, permitgate.ErrInvalidConfig,
	} {
		if errors.Is(err, refusal) {
			return true
		}
	}
	// A transport's own timeouts match DeadlineExceeded too, but are not that very error.
	ended := r.Context().Err()
	return err == context.Canceled || err == context.DeadlineExceeded || ended != nil && errors.Is(err, ended)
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
	if isWorthRetrying(status) {
		if c.retryAfter != "" {
			w.Header().Set("Retry-After", c.retryAfter)
		} else if !c.retryAfterGiven && c.refuse == nil {
			w.Header().Set("Retry-After", spreadRetryAfter())
		}
	}
	if c.refuse != nil {
		c.refuse(w, r, err)
		return
	}
	writeRefusal(w, r, status)
}

func isWorthRetrying(status int) bool {
	return status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests
}

// spreadRetryAfter keeps clients that were refused together from coming back together.
func spreadRetryAfter() string { return strconv.Itoa(1 + rand.IntN(longestRetryAfter)) }

func writeRefusal(w http.ResponseWriter, r *http.Request, status int) {
	// These describe the answer that was meant, and would let a cache keep the refusal.
	header := w.Header()
	for _, name := range [...]string{"Content-Disposition", "Content-Length", "Etag", "Expires", "Last-Modified"} {
		delete(header, name)
	}
	if caching := header["Cache-Control"]; len(caching) > 0 && !strings.Contains(caching[0], "no-store") {
		delete(header, "Cache-Control")
	}
	if isHTTP1RPC(r) {
		w.WriteHeader(status) // its client would leave a text unread, and so drop the connection
		return
	}
	http.Error(w, http.StatusText(status), status)
}

// isHTTP1RPC recognizes a POST of Connect, gRPC-Web or gRPC.
func isHTTP1RPC(r *http.Request) bool {
	return r.ProtoMajor == 1 && r.Method == http.MethodPost &&
		(r.Header.Get("Connect-Protocol-Version") != "" || strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"))
}
