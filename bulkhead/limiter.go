package bulkhead

import (
	"cmp"
	"context"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/refusal"
)

// Enter makes a bulkhead a [permitgate.Limiter]. It is [Bulkhead.AcquireN] at
// the request's priority, which counts in the partition and in the total.
func (b *Bulkhead) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	r.Priority = b.watchedPriority(ctx, r.Priority)
	part, token, err := b.admit(ctx, r.Key, &r.Route, requestOf(r))
	if err != nil {
		return permitgate.Grant{}, err
	}
	r.Weight = cmp.Or(r.Weight, 1)
	return permitgate.Grant{Owner: part, Request: r, Token: token}, nil
}

func requestOf(r permitgate.Request) request {
	return request{weight: cmp.Or(r.Weight, 1), priority: int8(r.Priority), mayWait: true}
}

// Finish makes a partition the [permitgate.Owner] of its grants.
func (p *partition) Finish(r permitgate.Request, token int64, _ error) {
	p.Give(r.Weight)
	if w := p.Watcher(); w != nil {
		w.Released(requestOf(r).observed(r.Key), token, r.Weight)
	}
}

// Watcher, with Give, lets a [permitgate.Permit] return its units in parts.
func (p *partition) Watcher() *observe.Watcher { return p.bulkhead.watcher }

// MaxWait returns what [WithMaxWait] gave, or else [WithTotalMaxWait], or 0.
func (b *Bulkhead) MaxWait() time.Duration { return cmp.Or(b.config.MaxWait, b.config.totalMaxWait) }

// Screen makes a bulkhead a [permitgate.Screener]. It asks the functions of the
// options as [Bulkhead.Enter] does. While a release, a change or a drain is
// under way it is sure of little, and leaves the rest to Enter.
func (b *Bulkhead) Screen(r permitgate.Request) error {
	err := b.screen(r.Key, requestOf(r))
	if err != nil {
		b.report(context.Background(), nil, r.Key, &r.Route, requestOf(r), 0, err)
	}
	return err
}

func (b *Bulkhead) screen(key string, r request) error {
	if r.weight < 1 {
		return refusal.InvalidWeight(r.weight)
	}
	p, err := b.lockIfOpen(key)
	if err != nil {
		return err
	}
	defer p.unlock()
	upToDate, err := b.refuse(p, r)
	if err == nil && upToDate && !p.listed && p.shard.table.count.full() {
		return p.shard.table.errFull
	}
	return err
}
