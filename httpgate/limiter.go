package httpgate

import (
	"context"
	"net/http"
	"reflect"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/refusal"
)

// A limiter is a permitgate.Limiter, with what its optional methods say of it.
type limiter struct {
	permitgate.Limiter
	learns bool
}

func newLimiter(l permitgate.Limiter) limiter {
	require(!isNil(l), "the limiter is nil")
	learner, ok := l.(permitgate.Learner)
	return limiter{Limiter: l, learns: ok && learner.Learns()}
}

// enter refuses a weight of 0, which here is a weight function's mistake and does not mean 1.
func (l limiter) enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	if r.Weight < 1 {
		return permitgate.Grant{}, refusal.InvalidWeight(r.Weight)
	}
	return l.Enter(ctx, r)
}

// isNil also finds a nil *Gate, or the like, inside the interface.
func isNil(l permitgate.Limiter) bool {
	v := reflect.ValueOf(l)
	return l == nil || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
}

// describe runs the user's functions before anything is held, so they may panic.
func (c *config) describe(r *http.Request) permitgate.Request {
	request := permitgate.Request{Weight: 1}
	if c.weigh != nil {
		request.Weight = c.weigh(r)
	}
	if c.keyOf != nil {
		request.Key = c.keyOf(r)
	}
	if c.priorityOf != nil {
		request.Priority = c.priorityOf(r)
	}
	return request
}
