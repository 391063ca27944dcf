package permitgate

import (
	"time"

	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/once"
)

// A Permit is the right to use some of a gate's units, until [Permit.Release].
// It costs no allocation while it stays in a local variable. Do not copy it.
type Permit struct {
	gate    *Gate
	weight  int64
	release once.Release

	observed bool
	admitted time.Duration // on the observers' clock
}

// Release returns the permit's units to the gate, once, however often and from
// however many goroutines it is called. The units are back when any of those
// calls returns. It is safe on a nil permit and on a closed gate.
func (p *Permit) Release() {
	if p == nil || p.gate == nil {
		return
	}
	engine, weight := &p.gate.engine, p.weight // loads after an atomic operation are slower
	if !p.release.Begin() {
		p.release.Await()
		return
	}
	if !engine.FastRelease(weight) {
		engine.Release(weight)
	}
	p.release.End()
	if p.observed {
		p.gate.observers.Released(ReleaseEvent{Weight: p.weight, Hold: observe.Clock() - p.admitted})
	}
}
