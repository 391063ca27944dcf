package bulkhead

import (
	"time"

	"github.com/permitgate/permitgate"
)

// WithObserver adds an observer, under the rules of [permitgate.Observer]. Each
// acquire or try is one event, whose wait covers the partition and the total.
// Events do not name the key. Several observers are called in the order given.
func WithObserver(o permitgate.Observer) Option {
	return func(c *config) error {
		c.watchers = append(c.watchers, o)
		return nil
	}
}

type watchers []permitgate.Observer

// observe is admit for a bulkhead with observers.
func (b *Bulkhead) observe(c call, key string, p *Permit) (*Permit, error) {
	start := time.Now()
	err := b.take(c, key, p)
	p.admitted = time.Now()
	wait := p.admitted.Sub(start)

	undelivered := p
	defer func() { undelivered.Release() }() // if an observer panics, the caller never has p
	for _, o := range b.watchers {
		switch {
		case err == nil && o.OnAdmit != nil:
			o.OnAdmit(permitgate.AdmitEvent{Weight: c.weight, Wait: wait})
		case err != nil && o.OnRefuse != nil:
			o.OnRefuse(permitgate.RefuseEvent{Weight: c.weight, Wait: wait, Err: err})
		}
	}
	undelivered = nil
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (all watchers) released(p *Permit) {
	hold := time.Since(p.admitted)
	for _, o := range all {
		if o.OnRelease != nil {
			o.OnRelease(permitgate.ReleaseEvent{Weight: p.weight, Hold: hold})
		}
	}
}
