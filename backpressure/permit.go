package backpressure

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
)

// A Permit is the right to some of a gate's units. A producer can pass it on to
// the consumer that is to release it. Do not copy it.
type Permit struct {
	gate     *Gate
	weight   int64
	admitted time.Duration // on the observers' clock

	claimed, returned atomic.Bool
}

// Release returns the permit's units once, however often and from however many
// goroutines it is called. If nobody waits, lent units are taken back instead of
// becoming available. It is safe on a nil permit and on a closed gate.
func (p *Permit) Release() {
	if p == nil || p.gate == nil {
		return
	}
	if p.claimed.Swap(true) {
		for !p.returned.Load() {
			runtime.Gosched() // or this caller could try for the units and be refused
		}
		return
	}
	p.gate.give(p.weight)
	p.returned.Store(true)

	for _, o := range p.gate.observers {
		if o.OnRelease != nil {
			o.OnRelease(permitgate.ReleaseEvent{Weight: p.weight, Hold: p.gate.observers.now() - p.admitted})
		}
	}
}
