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
	b.watchers.each(func(o permitgate.Observer) {
		switch {
		case err == nil && o.OnAdmit != nil:
			o.OnAdmit(permitgate.AdmitEvent{Weight: c.weight, Wait: wait})
		case err != nil && o.OnRefuse != nil:
			o.OnRefuse(permitgate.RefuseEvent{Weight: c.weight, Wait: wait, Err: err})
		}
	})
	undelivered = nil
	if err != nil {
		return nil, err
	}
	return p, nil
}

func (all watchers) released(p *Permit) {
	hold := time.Since(p.admitted)
	all.each(func(o permitgate.Observer) {
		if o.OnRelease != nil {
			o.OnRelease(permitgate.ReleaseEvent{Weight: p.weight, Hold: hold})
		}
	})
}

// each goes on after a panic, so that no observer sees a release without its
// admission, or the reverse, because of another's fault.
func (all watchers) each(tell func(permitgate.Observer)) {
	if len(all) > 0 {
		defer all[1:].each(tell)
		tell(all[0])
	}
}
