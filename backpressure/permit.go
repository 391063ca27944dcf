package backpressure

import (
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/once"
)

// A Permit is the right to some of a gate's units. A producer can pass it on to
// the consumer that is to release it. Do not copy it.
type Permit struct {
	gate    *Gate
	weight  int64
	token   int64 // the watcher's
	release once.Release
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
	if g.watcher != nil {
		g.watcher.Released(observe.Call{Weight: p.weight}, p.token)
	}
}
