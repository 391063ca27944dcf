package permitgate

import (
	"time"

	"go.uber.org/atomic"

	"github.com/permitgate/permitgate/internal/sched"
)

// A Permit is the right to use some of a gate's units, until [Permit.Release].
// It costs no allocation while it stays in a local variable. Do not copy it.
type Permit struct {
	_      noCopy
	gate   *Gate
	weight int64
	state  atomic.Uint32

	observed bool
	admitted time.Duration // on the observers' clock
}

// A permit's states, in the only order that it takes them.
const (
	holding = iota
	releasing
	released
)

// Release returns the permit's units to the gate, once, however often and from
// however many goroutines it is called. The units are back when any of those
// calls returns. It is safe on a nil permit and on a closed gate.
func (p *Permit) Release() {
	if p == nil || p.gate == nil {
		return
	}
	sched.Step("claim permit")
	if !p.state.CompareAndSwap(holding, releasing) {
		p.awaitReleased()
		return
	}
	if engine := &p.gate.engine; !engine.FastRelease(p.weight) {
		engine.Release(p.weight)
	}
	sched.Step("mark permit released")
	p.state.Store(released)
	if p.observed {
		p.gate.observers.released(ReleaseEvent{Weight: p.weight, Hold: clock() - p.admitted})
	}
}

// awaitReleased holds back a second Release while the first is under way. If it
// returned sooner, its caller could try for the units and be refused.
func (p *Permit) awaitReleased() {
	sched.Step("load permit")
	for p.state.Load() != released {
		sched.Yield("load permit")
	}
}

// noCopy makes go vet report a copied permit, which would release twice.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}
