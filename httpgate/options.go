package httpgate

import (
	"net/http"
	"strconv"
	"time"

	"github.com/permitgate/permitgate/internal/admission"
)

const (
	defaultRetryAfter = "1"
	defaultReadAhead  = 64 << 10
)

// An Option configures a middleware. [WithWeight] and [WithExempt] also apply to
// a [Transport]. If one is given twice the last counts. Functions given in
// options must be safe for concurrent use.
type Option func(*config)

type config struct {
	weigh  func(*http.Request) int64
	exempt func(*http.Request) bool

	refuse     func(http.ResponseWriter, *http.Request, error)
	retryAfter *string // the header's value, if the option was given; empty for none
	readAhead  int64
	serverOnly string // the name of an option given that a transport cannot use
}

// WithWeight sets how many units a request takes. The default is 1. A weight
// below 1 is refused as the server's own mistake, so mind that a request's
// ContentLength can be 0 or -1.
func WithWeight(weigh func(*http.Request) int64) Option {
	return func(c *config) {
		admission.Require(weigh != nil, "WithWeight needs a function, got nil")
		c.weigh = weigh
	}
}

// WithExempt lets the requests that it picks, such as health checks, through
// without a permit, even after Close.
func WithExempt(exempt func(*http.Request) bool) Option {
	return func(c *config) {
		admission.Require(exempt != nil, "WithExempt needs a function, got nil")
		c.exempt = exempt
	}
}

// WithRefusal replaces the response to every request that gets no permit,
// including one whose context has ended. The error is the gate's or the
// bulkhead's, and [Status] gives its usual status. Its text can hold the reason
// of a reset, which may not be meant for clients.
//
// Retry-After is set beforehand only if [WithRetryAfter] is given too.
func WithRefusal(refuse func(w http.ResponseWriter, r *http.Request, err error)) Option {
	return func(c *config) {
		admission.Require(refuse != nil, "WithRefusal needs a function, got nil")
		c.refuse, c.serverOnly = refuse, "WithRefusal"
	}
}

// WithRetryAfter sets the Retry-After header of a 503, rounded up to whole
// seconds. The default is one second, and 0 leaves the header out.
func WithRetryAfter(d time.Duration) Option {
	return func(c *config) {
		admission.Require(d >= 0, "WithRetryAfter must not be negative, got %v", d)
		c.retryAfter, c.serverOnly = new(""), "WithRetryAfter"
		if d > 0 {
			*c.retryAfter = strconv.FormatInt(int64((d-1)/time.Second)+1, 10)
		}
	}
}

// WithReadAhead sets the size of the largest request body that is read into
// memory before the request asks for its permit. The default is 64 KiB, and 0
// reads none. The read is bounded in time by the server's ReadTimeout, and not
// by the max wait or a deadline that the handler sets later.
//
// A body that is larger, is of unknown length or awaits HTTP/1's "100 Continue"
// stays unread while its request waits, which has a price:
//
//   - An HTTP/1 server does not notice that the client has left, so the request
//     stays queued and its handler runs.
//   - Over HTTP/2 it takes up its connection's flow-control window, which can
//     stall the uploads of admitted requests until the wait ends. Bound the wait,
//     or size the buffers in [http.HTTP2Config] so that all streams fit.
func WithReadAhead(bytes int64) Option {
	return func(c *config) {
		admission.Require(bytes >= 0, "WithReadAhead must not be negative, got %d", bytes)
		c.readAhead, c.serverOnly = bytes, "WithReadAhead"
	}
}

func newConfig(opts []Option) *config {
	c := &config{
		weigh:     func(*http.Request) int64 { return 1 },
		exempt:    func(*http.Request) bool { return false },
		readAhead: defaultReadAhead,
	}
	admission.Apply(c, opts)
	return c
}
