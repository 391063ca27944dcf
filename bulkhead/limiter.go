package bulkhead

import (
	"cmp"
	"context"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/refusal"
)

// Enter makes a bulkhead a [permitgate.Limiter]. It is [Bulkhead.AcquireN] at
// the request's priority, which counts in the partition and in the total.
//
// If the request is refused for load, times out or is shed at its key's own
// limit, the error also matches [permitgate.ErrKeyLimit], whatever the state of
// the total. An error from the total does not.
func (b *Bulkhead) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	part, token, err := b.admit(ctx, r.Key, requestOf(r))
	if err != nil {
		return permitgate.Grant{}, err
	}
	return permitgate.Grant{Owner: part, Request: r, Token: token}, nil
}

func requestOf(r permitgate.Request) request {
	return request{weight: cmp.Or(r.Weight, 1), priority: int8(r.Priority), mayWait: true, viaLimiter: true}
}

// Finish makes a partition the [permitgate.Owner] of its grants.
func (p *partition) Finish(r permitgate.Request, token int64, _ error) {
	p.finish(r.Key, requestOf(r), token)
}

// Screen makes a bulkhead a [permitgate.Screener]. It asks the functions of the
// options as [Bulkhead.Enter] does. While a release, a change or a drain is
// under way it is sure of little, and leaves the rest to Enter.
func (b *Bulkhead) Screen(r permitgate.Request) error {
	err := b.screen(r.Key, requestOf(r))
	if err != nil && b.watcher != nil {
		b.watcher.Refused(requestOf(r).observed(r.Key), 0, err)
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
	if err == nil && upToDate && !p.listed && p.shard.table.full() {
		return p.shard.table.errFull
	}
	return err
}
