package backpressure

import (
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/once"
)

// A Permit is the right to some of a gate's units. A producer can pass it on to
// the consumer that is to release it. Do not copy it.
type Permit struct {
	gate     *Gate
	weight   int64
	admitted time.Duration // on the observers' clock
	release  once.Release
}

// Release returns the permit's units once, however often and from however many
// goroutines it is called. If nobody waits, lent units are taken back instead of
// becoming available. It is safe on a nil permit and on a closed gate.
func (p *Permit) Release() {
	if p == nil || p.gate == nil {
		return
	}
	if !p.release.Begin() {
		p.release.Await()
		return
	}
	g := p.gate
	g.give(p.weight)
	p.release.End()
	if g.observers != nil {
		g.observers.Released(permitgate.ReleaseEvent{Weight: p.weight, Hold: g.now() - p.admitted})
	}
}
