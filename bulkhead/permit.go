package bulkhead

import (
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/once"
)

// A Permit is the right to use some of a key's units, until [Permit.Release].
// It costs no allocation while it stays in a local variable. Do not copy it.
type Permit struct {
	bulkhead  *Bulkhead
	partition *partition
	weight    int64
	admitted  time.Duration // on the observers' clock
	release   once.Release
}

// Release returns the permit's units, once, however often and from however many
// goroutines it is called. The units are back when any of those calls returns.
// It is safe on a nil permit and on a closed bulkhead.
func (p *Permit) Release() {
	if p == nil || p.bulkhead == nil {
		return
	}
	if !p.release.Begin() {
		p.release.Await()
		return
	}
	// The total goes first. Otherwise the key's next caller could be refused, or
	// made to wait, for units that are about to come back.
	b := p.bulkhead
	if b.total != nil {
		b.total.Release(p.weight)
	}
	p.partition.gate.Release(p.weight)
	b.leave(p.partition)
	p.release.End()
	if b.observers != nil {
		b.observers.Released(permitgate.ReleaseEvent{Weight: p.weight, Hold: observe.Clock() - p.admitted})
	}
}
