package httpgate

import (
	"context"
	"math"
	"net/http"
	"reflect"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/refusal"
)

// A limiter is a permitgate.Limiter with its options: what the middleware and the
// transport have in common.
type limiter struct {
	permitgate.Limiter
	config
	learns bool
	bodies budget // of the requests that wait
}

func newLimiter(l permitgate.Limiter, c config) *limiter {
	require(!isNil(l), "the limiter is nil")
	if bounded, ok := l.(interface{ MaxWait() time.Duration }); ok && !c.maxWaitGiven {
		// The limiter's bound comes first. The default stays behind it, since that bound
		// may cover only one limiter of a chain.
		c.maxWait += min(max(0, bounded.MaxWait()), math.MaxInt64-c.maxWait)
	}
	learner, ok := l.(permitgate.Learner)
	return &limiter{Limiter: l, config: c, learns: ok && learner.Learns(), bodies: budget{size: c.maxQueuedBytes}}
}

// isNil also finds a nil *Gate, or the like, inside the interface.
func isNil(l permitgate.Limiter) bool {
	v := reflect.ValueOf(l)
	return l == nil || (v.Kind() == reflect.Pointer || v.Kind() == reflect.Func) && v.IsNil()
}

// admit enters the limiter, and fills in h. The caller provides h so that it can
// share an allocation. The context is the request's, or stands in for it. A request is
// inbound if a server received it.
func (l *limiter) admit(ctx context.Context, h *hold, r *http.Request, request permitgate.Request, inbound bool) error {
	if request.Weight < 1 { // Here 0 is a weight function's mistake, and does not mean 1.
		return refusal.InvalidWeight(request.Weight)
	}
	h.wait = wait{Context: ctx, limiter: l, request: r, inbound: inbound}
	grant, err := l.Enter(&h.wait, request)
	if cutShort := h.wait.stop(); cutShort != nil {
		if err == nil {
			grant.Finish(permitgate.ErrNoResult) // its context, if it has one, has ended
		}
		err = cutShort
	}
	if err != nil {
		h.wait.detach()
		return err
	}
	h.begin(ctx, grant)
	return nil
}

// describe runs the user's functions before anything is held, so they may panic. The route
// is the default one.
func (c *config) describe(r *http.Request, route string) permitgate.Request {
	request := permitgate.Request{Weight: 1, Route: route}
	if c.routeOf != nil {
		request.Route = c.routeOf(r)
	}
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
