package backpressure

import (
	"cmp"
	"context"

	"github.com/permitgate/permitgate"
)

// Enter makes a gate a [permitgate.Limiter]. It is [Gate.AcquireN]. Observers get
// the request's key and priority, which the gate itself ignores.
func (g *Gate) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	r.Weight = cmp.Or(r.Weight, 1)
	token, err := g.admit(ctx, r)
	if err != nil {
		return permitgate.Grant{}, err
	}
	return permitgate.Grant{Owner: (*owner)(g), Request: r, Token: token}, nil
}

// Screen makes a gate a [permitgate.Screener].
func (g *Gate) Screen(r permitgate.Request) error {
	r.Weight = cmp.Or(r.Weight, 1)
	err := g.inner.Screen(permitgate.Request{Weight: r.Weight})
	if err != nil && g.watcher != nil {
		g.watcher.Refused(call(r), 0, err)
	}
	return err
}

// Levels makes a gate a [permitgate.Leveler], with the figures of [Gate.Snapshot].
func (g *Gate) Levels() permitgate.Levels {
	s := g.Snapshot()
	return permitgate.Levels{
		Capacity: s.Capacity, Active: s.Active, Withheld: s.Withheld, Lent: s.Lent,
		Pending: s.Pending, QueueCapacity: s.QueueCapacity,
	}
}

// An owner keeps Finish out of the gate's own methods.
type owner Gate

func (g *owner) Finish(r permitgate.Request, token int64, _ error) {
	(*Gate)(g).give(r.Weight)
	if g.watcher != nil {
		g.watcher.Released(call(r), token)
	}
}
