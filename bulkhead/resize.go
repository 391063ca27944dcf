package bulkhead

import (
	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/internal/setting"
)

// Resize changes the capacity of every partition that has none of its own from
// [WithCapacityOf], as [permitgate.Gate.Resize] does and at one instant. Units
// that are held count against the new capacity, and none is revoked, not even
// from a caller that still waits for the total. Waiters that now fit are served,
// and those that never could get [permitgate.ErrShrunk]. At 0 those partitions
// refuse everyone with [permitgate.ErrUnavailable].
//
// A negative capacity is [permitgate.ErrInvalidConfig], and a closed bulkhead
// returns [permitgate.ErrClosed]. Neither changes anything.
func (b *Bulkhead) Resize(capacity int64) error {
	if err := setting.AtLeast("capacity", capacity, 0); err != nil {
		return err
	}
	return b.change(func(a *actor) {
		a.limits.capacity = capacity
		a.resize(a.pause(nil))
	})
}

// ResizeTotal is [Bulkhead.Resize] for the total. A waiter that the new total
// could never grant fails at once, whichever stage it is in. Without [WithTotal]
// it returns an error that matches [permitgate.ErrInvalidConfig].
func (b *Bulkhead) ResizeTotal(units int64) error {
	if b.total == nil {
		return needsTotal("ResizeTotal")
	}
	if err := setting.AtLeast("total", units, 0); err != nil {
		return err
	}
	return b.change(func(a *actor) {
		a.limits.total = units
		a.resize(a.pause(nil))
	})
}

// Refresh asks the functions of [WithCapacityOf] and [WithFairShare] again for
// the keys in use, and applies all the answers at one instant, as
// [Bulkhead.Resize] would. Call it after changing what they return. Once it has
// returned nil, no key has an answer from before it began.
//
// If any answer is negative it returns [permitgate.ErrInvalidConfig], and a panic
// reaches its caller. Neither changes any key. A closed bulkhead returns
// [permitgate.ErrClosed].
func (b *Bulkhead) Refresh() error {
	sched.Step("begin refresh")
	asOf := b.refreshes.Add(1)
	var keys []string
	if b.config.hasTerms() {
		b.table.each(func(p *partition) { keys = append(keys, p.name()) })
	}
	answers := make(map[string]terms, len(keys))
	for _, key := range keys {
		var err error
		if answers[key], err = b.config.termsOf(key, asOf); err != nil {
			return err
		}
	}
	return b.change(func(a *actor) {
		// A later Refresh may have overtaken this one, or the key be new since.
		a.resize(a.pause(func(p *partition) { p.terms.update(answers[p.name()]) }))
	})
}

func (b *Bulkhead) refreshesBegun() uint64 {
	sched.Step("load refreshes")
	return b.refreshes.Load()
}
