package bulkhead

import (
	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
)

// WithObserver adds an observer, under the rules of [permitgate.Observer]. Each
// acquire or try is one event, whose wait covers the partition and the total.
// Events do not name the key. Several observers are called in the order given.
func WithObserver(o permitgate.Observer) Option {
	return func(c *config) error {
		c.observers = c.observers.With(observers(o))
		return nil
	}
}

type observers = observe.Set[permitgate.AdmitEvent, permitgate.RefuseEvent, permitgate.ReleaseEvent]

// observe is admit for a bulkhead with observers.
func (b *Bulkhead) observe(c request, key string, p *Permit) (*Permit, error) {
	start := observe.Clock()
	err := b.take(c, key, p)
	p.admitted = observe.Clock()
	if err != nil {
		b.observers.Refused(permitgate.RefuseEvent{Weight: c.weight, Wait: p.admitted - start, Err: err})
		return nil, err
	}
	b.observers.Admitted(permitgate.AdmitEvent{Weight: c.weight, Wait: p.admitted - start}, p.Release)
	return p, nil
}
