package grpcgate

import (
	"context"
	"fmt"
	"time"

	"github.com/permitgate/permitgate"
)

// A Call describes a call. Its metadata, and on a server its peer, are in the
// context that comes with it. Fields may be added, so name those that you set.
type Call struct {
	FullMethod string // as in "/package.Service/Method"
	Stream     bool   // whether either side streams
	Request    any    // the message of a unary call; nil for a stream
}

// An Option configures an interceptor. If one is given twice the last counts.
// Functions given in options must be safe for concurrent use.
type Option func(*interceptor)

// WithWeight sets how many units a call takes. The default is 1. A weight below 1
// is refused as the program's own mistake.
func WithWeight(weigh func(context.Context, Call) int64) Option {
	return func(i *interceptor) {
		require(weigh != nil, "WithWeight needs a function, got nil")
		i.weigh = weigh
	}
}

// WithKey says whose work a call is, for a limiter that has keys. On a server,
// derive the key from an authenticated identity: a client that can make up keys
// gets a fresh limit with each.
func WithKey(keyOf func(context.Context, Call) string) Option {
	return func(i *interceptor) {
		require(keyOf != nil, "WithKey needs a function, got nil")
		i.keyOf = keyOf
	}
}

// WithRoute says what kind of work a call is, so that a self-tuning limit can judge each
// kind apart. Return one of a few fixed names. The default is the call's full method.
func WithRoute(routeOf func(context.Context, Call) string) Option {
	return func(i *interceptor) {
		require(routeOf != nil, "WithRoute needs a function, got nil")
		i.routeOf = routeOf
	}
}

// WithPriority sets a call's place in the limiter's queue. On a server, the calls that its
// handler makes have that priority too, as under [permitgate.Begin]. For
// [permitgate.PriorityNormal], which is the default, the call keeps any priority that its
// context or [WithPropagation] gives it.
func WithPriority(priorityOf func(context.Context, Call) permitgate.Priority) Option {
	return func(i *interceptor) {
		require(priorityOf != nil, "WithPriority needs a function, got nil")
		i.priorityOf = priorityOf
	}
}

// WithPropagation carries the priority and the age of a user's request from one service to
// the next, in the metadata permitgate-origin. See [permitgate.Begin].
//
// A client sends them with each call, an exempt one included, so give it only to a client
// of your own services. A server believes them, so give it only to one whose clients you
// trust. It ignores a value that is malformed or out of range.
func WithPropagation() Option {
	return func(i *interceptor) { i.propagates = true }
}

// WithOutcome replaces what a [permitgate.Learner] is told of a call. The function
// gets the call's error and the default result, and returns the one to report.
// The defaults are:
//
//   - [context.DeadlineExceeded] for a timeout
//   - [permitgate.ErrOverloaded] for Unavailable and ResourceExhausted
//   - [permitgate.ErrNoResult] if that was for a call's size, or for a key's
//     own limit unless a client hears so from its server
//   - nil, which is success, for OK
//   - the error itself for anything else
//
// After a panic or [Release], the limiter gets ErrNoResult and the function is not
// called. Nor is it for a limiter that does not learn.
func WithOutcome(outcome func(ctx context.Context, call Call, err, result error) error) Option {
	return func(i *interceptor) {
		require(outcome != nil, "WithOutcome needs a function, got nil")
		i.outcome = outcome
	}
}

// WithRetryAfter fixes how long a client should wait after a refusal for overload,
// in the status's RetryInfo and in the retry pushback, and 0 leaves both out. A
// pushback replaces the client's backoff, so a short one uses up its attempts.
//
// By default there is no pushback, and each RetryInfo is drawn from 100 ms to 1 s.
func WithRetryAfter(d time.Duration) Option {
	return func(i *interceptor) {
		require(d >= 0, "WithRetryAfter must not be negative, got %v", d)
		i.retryAfter = d
	}
}

// WithMaxWait sets how long a call may wait for its permit. Then it is refused
// with an error that matches [permitgate.ErrWaitTimeout]. Any shorter bound still
// applies, and 0 adds none.
//
// The default is 30 seconds more than the limiter's own max wait, if it has one. It
// applies only to a call that has no deadline.
func WithMaxWait(d time.Duration) Option {
	return func(i *interceptor) {
		require(d >= 0, "WithMaxWait must not be negative, got %v", d)
		i.maxWait, i.maxWaitGiven = d, true
	}
}

// WithExempt lets the calls that it picks through without a permit, even after
// Close. gRPC's own health and reflection services are always exempt.
func WithExempt(exempt func(context.Context, Call) bool) Option {
	return func(i *interceptor) {
		require(exempt != nil, "WithExempt needs a function, got nil")
		i.exempt = exempt
	}
}

// WithRefusal replaces the error of every call that gets no permit, including
// one whose context has ended. The function is given the limiter's error, whose
// text can hold the reason of a reset. It should return a status error, or nil
// for the usual one: the call does not run either way. If the function makes a
// RetryInfo of its own, a server repeats it as the retry pushback.
func WithRefusal(refuse func(ctx context.Context, call Call, err error) error) Option {
	return func(i *interceptor) {
		require(refuse != nil, "WithRefusal needs a function, got nil")
		i.refuse = refuse
	}
}

// require panics unless ok, so that a mistake stops the program as it starts.
func require(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Errorf("%w: %s", permitgate.ErrInvalidConfig, fmt.Sprintf(format, args...)))
	}
}
