package grpcgate

import (
	"context"
	"fmt"

	"github.com/permitgate/permitgate"
)

// A Call describes an incoming call. Its metadata and peer are in the context
// that comes with it.
type Call struct {
	FullMethod string // as in "/package.Service/Method"
	Stream     bool   // whether either side streams
	Request    any    // the message of a unary call; nil for a stream
}

// An Option configures an interceptor. If one is given twice the last counts.
// Functions given in options must be safe for concurrent use.
type Option func(*interceptor)

// WithWeight sets how many units a call takes. The default is 1.
func WithWeight(weigh func(context.Context, Call) int64) Option {
	return func(i *interceptor) {
		require(weigh != nil, "WithWeight needs a function, got nil")
		i.weigh = weigh
	}
}

// WithExempt lets the calls that it picks, such as health checks, through
// without a permit, even after Close.
func WithExempt(exempt func(context.Context, Call) bool) Option {
	return func(i *interceptor) {
		require(exempt != nil, "WithExempt needs a function, got nil")
		i.exempt = exempt
	}
}

// WithRefusal replaces the error of every call that gets no permit, including
// one whose context has ended. The function is given the gate's or the
// bulkhead's error, whose text can hold the reason of a reset. It should return
// a status error, or nil for the one that [Status] gives: the handler does not
// run either way.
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
