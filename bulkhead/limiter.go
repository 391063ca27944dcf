package bulkhead

import (
	"cmp"
	"context"

	"github.com/permitgate/permitgate"
)

// Enter makes a bulkhead a [permitgate.Limiter]. It is [Bulkhead.AcquireN] at
// the request's priority, which counts in the partition and in the total.
//
// If the request is refused for load, times out or is shed at its key's own
// limit, the error also matches [permitgate.ErrKeyLimit], whatever the state of
// the total. An error from the total does not.
func (b *Bulkhead) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	r.Weight = cmp.Or(r.Weight, 1)
	p, err := b.admit(request{ctx, r.Weight, true, true}, r.Key, new(Permit))
	if err != nil {
		return permitgate.Grant{}, err
	}
	return permitgate.Grant{Owner: permitgate.OwnerFunc(func(error) { p.Release() }), Request: r}, nil
}

// Levels makes a bulkhead a [permitgate.Leveler].
func (b *Bulkhead) Levels() permitgate.Levels {
	s := b.Snapshot()
	part, _ := b.Partition("")
	return permitgate.Levels{Capacity: s.Capacity, Active: s.Active, Pending: s.Pending, Partitions: s.Partitions, QueueCapacity: part.QueueCapacity}
}
