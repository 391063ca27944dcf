package httpgate

import (
	"net/http"
	"strconv"
	"time"

	"github.com/permitgate/permitgate/internal/setting"
)

const defaultRetryAfter = "1"

// An Option configures a middleware. If one is given twice the last counts.
// Functions given in options must be safe for concurrent use.
type Option interface{ apply(*config) }

// A TransportOption is an [Option] that also applies to a [Transport].
type TransportOption interface {
	Option
	suitsTransport()
}

type (
	serverOption func(*config)
	sharedOption func(*config)
)

func (o serverOption) apply(c *config) { o(c) }
func (o sharedOption) apply(c *config) { o(c) }
func (sharedOption) suitsTransport()   {}

type config struct {
	weigh  func(*http.Request) int64
	exempt func(*http.Request) bool

	refuse     func(http.ResponseWriter, *http.Request, error)
	retryAfter *string // the header's value, if the option was given; empty for none
}

// WithWeight sets how many units a request takes. The default is 1. A weight
// below 1 is refused as the server's own mistake, so mind that a request's
// ContentLength can be 0 or -1.
func WithWeight(weigh func(*http.Request) int64) TransportOption {
	return sharedOption(func(c *config) {
		require(weigh != nil, "WithWeight needs a function, got nil")
		c.weigh = weigh
	})
}

// WithExempt lets the requests that it picks, such as health checks, through
// without a permit, even after Close.
func WithExempt(exempt func(*http.Request) bool) TransportOption {
	return sharedOption(func(c *config) {
		require(exempt != nil, "WithExempt needs a function, got nil")
		c.exempt = exempt
	})
}

// WithRefusal replaces the response to every request that gets no permit,
// including one whose context has ended. The error is the gate's or the
// bulkhead's, and [Status] gives its usual status. Its text can hold the reason
// of a reset, which may not be meant for clients.
//
// Retry-After is set beforehand only if [WithRetryAfter] is given too. For an
// HTTP/1 request with a body, "Connection: close" is set beforehand. Delete it to
// keep the connection, and the server waits for the body before it responds.
func WithRefusal(refuse func(w http.ResponseWriter, r *http.Request, err error)) Option {
	return serverOption(func(c *config) {
		require(refuse != nil, "WithRefusal needs a function, got nil")
		c.refuse = refuse
	})
}

// WithRetryAfter sets the Retry-After header of a 503, rounded up to whole
// seconds. The default is one second, and 0 leaves the header out.
func WithRetryAfter(d time.Duration) Option {
	return serverOption(func(c *config) {
		require(d >= 0, "WithRetryAfter must not be negative, got %v", d)
		c.retryAfter = new("")
		if d > 0 {
			*c.retryAfter = strconv.FormatInt(int64((d-1)/time.Second)+1, 10)
		}
	})
}

func newConfig[O Option](opts []O) *config {
	c := &config{
		weigh:  func(*http.Request) int64 { return 1 },
		exempt: func(*http.Request) bool { return false },
	}
	for i, opt := range opts {
		require(Option(opt) != nil, "option %d of %d is nil", i+1, len(opts))
		opt.apply(c)
	}
	return c
}

// require panics unless ok. A middleware's constructor has no error to return, and
// a mistake should stop the program as it starts rather than fail every request.
func require(ok bool, format string, args ...any) {
	if !ok {
		panic(setting.Invalid(format, args...))
	}
}
