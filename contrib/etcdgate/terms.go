package etcdgate

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// terms are what the driver has decided, for callers to read. They never change
// once published.
type terms struct {
	// tenure counts up when the member is cut off and when it rejoins. Work is
	// cancelled once the tenure that admitted it is over.
	tenure int64
	// deadline is when to stop admitting, even if the driver has not run by then.
	deadline time.Duration

	limit      int64
	members    int
	joined     bool
	unreadable error
	failure    string // what the last call to etcd failed with
}

// refusal returns the error for a weight that no share can admit on these terms.
// tooHeavy is the one to use for a weight above the limit.
func (t *terms) refusal(weight int64, tooHeavy error) error {
	if weight > t.limit {
		return fmt.Errorf("%w: weight %d, shared limit %d", tooHeavy, weight, t.limit)
	}
	return t.unreadable
}

// The gate knows nothing of the terms. But it fails a caller whose context has
// ended with that context's Err, and tells its observers so. The member therefore
// refuses a caller by the context that it shows the gate, which is one of the two
// below. No other code sees them.

// refused is the context of a caller that is turned away at once.
type refused struct {
	context.Context
	err error
}

func (r refused) Err() error { return cmp.Or(r.Context.Err(), r.err) }

// A petition is a call, as the context that it waits under. The gate asks for Done
// only if the call has to wait, so no other call pays for being listed.
type petition call

func (p *petition) Done() <-chan struct{} {
	t := p.wait.Load()
	if t == nil {
		t = p.member.tie(p.Context, &tie{waitingFor: p.weight}, &p.wait)
	}
	return t.Done()
}

func (p *petition) Err() error {
	t := p.wait.Load()
	if t == nil {
		return p.Context.Err()
	}
	// In this order, since a parent that ends passes on a cause of its own.
	dismissal := context.Cause(t.Context)
	return cmp.Or(p.Context.Err(), dismissal)
}
