package grpcgate

import (
	"context"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/permitgate/permitgate"
)

// An interceptor is what the server's and the client's have in common.
type interceptor struct {
	limiter permitgate.Limiter // nil in a tap
	learns  bool

	weigh      func(context.Context, Call) int64
	keyOf      func(context.Context, Call) string              // nil unless given
	routeOf    func(context.Context, Call) string              // nil unless given
	priorityOf func(context.Context, Call) permitgate.Priority // nil unless given
	exempt     func(context.Context, Call) bool
	outcome    func(ctx context.Context, call Call, err, result error) error
	refuse     func(context.Context, Call, error) error

	propagates   bool
	retryAfter   time.Duration // 0 for no advice, or spread
	maxWait      time.Duration // 0 for none
	maxWaitGiven bool
}

func newInterceptor(l permitgate.Limiter, opts []Option) *interceptor {
	require(!isNil(l), "the limiter is nil")
	i := configure(opts)
	if bounded, ok := l.(interface{ MaxWait() time.Duration }); ok && !i.maxWaitGiven {
		// The limiter's bound comes first. The default stays behind it, since that bound
		// may cover only one limiter of a chain.
		i.maxWait += min(max(0, bounded.MaxWait()), math.MaxInt64-i.maxWait)
	}
	learner, ok := l.(permitgate.Learner)
	i.limiter, i.learns = l, ok && learner.Learns()
	return i
}

// configure returns an interceptor that has its options, and no limiter.
func configure(opts []Option) *interceptor {
	i := &interceptor{
		weigh:      func(context.Context, Call) int64 { return 1 },
		exempt:     func(context.Context, Call) bool { return false },
		outcome:    func(_ context.Context, _ Call, _, result error) error { return result },
		refuse:     func(context.Context, Call, error) error { return nil },
		retryAfter: spread,
		maxWait:    defaultMaxWait,
	}
	for n, opt := range opts {
		require(opt != nil, "option %d of %d is nil", n+1, len(opts))
		opt(i)
	}
	return i
}

// exempts reports whether a call needs no permit. Health checks must be answered
// under overload too, and an idle Watch or reflection stream would hold its permit
// for good. The names are exact, as a proxy may serve any method that a client makes up.
func (i *interceptor) exempts(ctx context.Context, call Call) bool {
	switch call.FullMethod {
	case "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/List", "/grpc.health.v1.Health/Watch",
		"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
		"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo":
		return true
	default:
		return i.exempt(ctx, call)
	}
}

// admit runs the user's functions before anything is held, so they may panic. It marks a
// call that is inbound, which is one that a server received.
func (i *interceptor) admit(ctx context.Context, call Call, inbound bool) (*hold, error) {
	weight := i.weigh(ctx, call)
	if weight < 1 { // Here 0 is a weight function's mistake, and does not mean 1.
		return nil, fmt.Errorf("%w: must be at least 1, got %d", permitgate.ErrInvalidWeight, weight)
	}
	h, request := new(hold), i.describe(ctx, call, weight)
	if inbound {
		h.mark.begin(ctx, i.claim(ctx))
		ctx = &h.mark
	}
	request.Priority = h.mark.rank(request.Priority)
	h.wait = wait{Context: ctx, interceptor: i}
	grant, err := i.limiter.Enter(&h.wait, request)
	if inTime := h.wait.stop(); !inTime {
		if err == nil {
			grant.Finish(permitgate.ErrNoResult) // its context, if it has one, has ended
		}
		err = errWaitedLong
	}
	if err != nil {
		h.wait.detach()
		return nil, err
	}
	h.begin(ctx, grant)
	return h, nil
}

func (i *interceptor) describe(ctx context.Context, call Call, weight int64) permitgate.Request {
	request := permitgate.Request{Weight: weight, Route: call.FullMethod}
	if i.routeOf != nil {
		request.Route = i.routeOf(ctx, call)
	}
	if i.keyOf != nil {
		request.Key = i.keyOf(ctx, call)
	}
	if i.priorityOf != nil {
		request.Priority = i.priorityOf(ctx, call)
	}
	return request
}

// report gives back the units of a call that ended with err.
func (i *interceptor) report(h *hold, call Call, err error, judge func(context.Context, error) error) {
	if !i.learns {
		h.finish(nil)
		return
	}
	h.finish(func() error { return i.outcome(h.Context, call, err, judge(h.Context, err)) })
}

// isNil also finds a nil *Gate, or the like, inside the interface.
func isNil(limiter any) bool {
	v := reflect.ValueOf(limiter)
	return limiter == nil || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
}
