package httpgate

import (
	"net/http"
	"strconv"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/setting"
)

const defaultMaxQueuedBytes = 64 << 20

// An Option configures a middleware. If one is given twice the last counts.
// Functions given in options must be safe for concurrent use.
type Option interface{ apply(*config) }

// A TransportOption is an [Option] that also applies to [LimitTransport].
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

// A config's functions are nil unless given, except for outcome.
type config struct {
	weigh      func(*http.Request) int64
	keyOf      func(*http.Request) string
	routeOf    func(*http.Request) string
	priorityOf func(*http.Request) permitgate.Priority
	exempt     func(*http.Request) bool
	outcome    func(r *http.Request, status int, result error) error

	propagates bool

	maxWait        time.Duration // 0 for none
	maxWaitGiven   bool
	maxQueuedBytes int64

	refuse          func(http.ResponseWriter, *http.Request, error)
	retryAfter      string // the value that was given; empty for none
	retryAfterGiven bool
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

// WithKey says whose work a request is, for a limiter that has keys. On a server,
// derive the key from an authenticated identity: a client that can make up keys
// gets a fresh limit with each.
func WithKey(keyOf func(*http.Request) string) TransportOption {
	return sharedOption(func(c *config) {
		require(keyOf != nil, "WithKey needs a function, got nil")
		c.keyOf = keyOf
	})
}

// WithRoute says what kind of work a request is, so that a self-tuning limit can judge
// each kind apart. Return one of a few fixed names, such as a router's pattern, and never
// the path itself.
//
// The default on a server is the pattern of the [http.ServeMux] that the middleware wraps,
// or else of the one that called it. On a client it is the host.
func WithRoute(routeOf func(*http.Request) string) TransportOption {
	return sharedOption(func(c *config) {
		require(routeOf != nil, "WithRoute needs a function, got nil")
		c.routeOf = routeOf
	})
}

// WithPriority sets a request's place in the limiter's queue. On a server, the calls
// that its handler makes have that priority too, as under [permitgate.Begin]. For
// [permitgate.PriorityNormal], which is the default, the request keeps any priority that
// its context or [WithPropagation] gives it.
func WithPriority(priorityOf func(*http.Request) permitgate.Priority) TransportOption {
	return sharedOption(func(c *config) {
		require(priorityOf != nil, "WithPriority needs a function, got nil")
		c.priorityOf = priorityOf
	})
}

// WithPropagation carries the priority and the age of a user's request from one service to
// the next, in the header Permitgate-Origin. See [permitgate.Begin].
//
// A transport sends them with each request, an exempt one included, so give it only to a
// client of your own services. A server believes them, so give it only to one whose clients
// you trust. It ignores a value that is malformed or out of range.
func WithPropagation() TransportOption {
	return sharedOption(func(c *config) { c.propagates = true })
}

// WithExempt lets the requests that it picks, such as health checks, through
// without a permit, even after Close.
func WithExempt(exempt func(*http.Request) bool) TransportOption {
	return sharedOption(func(c *config) {
		require(exempt != nil, "WithExempt needs a function, got nil")
		c.exempt = exempt
	})
}

// WithOutcome replaces what a [permitgate.Learner] is told of a request. The
// function gets the status, or 0 if a client got no response, and the default
// result, and returns the one to report. The defaults are:
//
//   - an error that matches [context.DeadlineExceeded] for a timeout
//   - [permitgate.ErrOverloaded] for 503 and 504, and on a client for 429
//   - nil, which is success, for 2xx and 3xx
//   - [permitgate.ErrNoResult] for any other status
//   - the error itself for a cancellation or a failed connection
//
// After a panic, a hijack, a switch of protocols or [Release], the limiter gets
// ErrNoResult and the function is not called. Nor is it for a limiter that does
// not learn.
func WithOutcome(outcome func(r *http.Request, status int, result error) error) TransportOption {
	return sharedOption(func(c *config) {
		require(outcome != nil, "WithOutcome needs a function, got nil")
		c.outcome = outcome
	})
}

// WithMaxWait sets how long a request may wait for its permit. Then it is refused
// with an error that matches [permitgate.ErrWaitTimeout]. Any shorter bound still
// applies, and 0 adds none.
//
// The default is 30 seconds more than the limiter's own max wait, if it has one. It
// applies only to a request whose wait neither a deadline nor the server's timeouts bound.
func WithMaxWait(d time.Duration) TransportOption {
	return sharedOption(func(c *config) {
		require(d >= 0, "WithMaxWait must not be negative, got %v", d)
		c.maxWait, c.maxWaitGiven = d, true
	})
}

// WithMaxQueuedBytes bounds the memory for the bodies of all waiting requests,
// beyond the first 4 KiB of each. The default is 64 MiB, of which a body above 64 KiB
// cannot use the last eighth. An HTTP/2 request whose body
// does not fit is refused with an error that matches [permitgate.ErrQueueFull],
// since it would stall its connection. An HTTP/1 request waits with the rest unread.
//
// A transport reads only the bodies that a proxy or a handler passes on from its own
// clients. It treats an [http.MaxBytesReader] as such a body, and as HTTP/2.
func WithMaxQueuedBytes(n int64) TransportOption {
	return sharedOption(func(c *config) {
		require(n >= 0, "WithMaxQueuedBytes must not be negative, got %d", n)
		c.maxQueuedBytes = n
	})
}

// WithRefusal replaces the response to every request that gets no permit,
// including one whose context has ended, and to one that the limiter cancelled
// before its handler had answered. The error is the limiter's, and [Status] gives
// its usual status. Its text can hold the reason of a reset, which may not be
// meant for clients.
//
// Retry-After is set beforehand only if [WithRetryAfter] is given too. So is
// "Connection: close" if a refusal would have to wait for an HTTP/1 body. Delete
// it to wait and keep the connection; but a small body that is late has lost it.
func WithRefusal(refuse func(w http.ResponseWriter, r *http.Request, err error)) Option {
	return serverOption(func(c *config) {
		require(refuse != nil, "WithRefusal needs a function, got nil")
		c.refuse = refuse
	})
}

// WithRetryAfter sets the Retry-After header of a 429 or 503, rounded up to whole
// seconds, and 0 leaves the header out. By default each refusal draws a value from
// 1 to 5 seconds, so that clients do not come back all at once.
func WithRetryAfter(d time.Duration) Option {
	return serverOption(func(c *config) {
		require(d >= 0, "WithRetryAfter must not be negative, got %v", d)
		c.retryAfter, c.retryAfterGiven = "", true
		if d > 0 {
			c.retryAfter = strconv.FormatInt(int64((d-1)/time.Second)+1, 10)
		}
	})
}

func newConfig[O Option](opts []O) config {
	c := config{
		outcome:        func(_ *http.Request, _ int, result error) error { return result },
		maxWait:        defaultMaxWait,
		maxQueuedBytes: defaultMaxQueuedBytes,
	}
	for i, opt := range opts {
		require(Option(opt) != nil, "option %d of %d is nil", i+1, len(opts))
		opt.apply(&c)
	}
	return c
}

func (c *config) exempts(r *http.Request) bool { return c.exempt != nil && c.exempt(r) }

// require panics unless ok. A middleware's constructor has no error to return, and
// a mistake should stop the program as it starts rather than fail every request.
func require(ok bool, format string, args ...any) {
	if !ok {
		panic(setting.Invalid(format, args...))
	}
}
