// Package once makes a permit release only once. Unlike sync.Once it takes no
// lock, and lets the permit stay on its caller's stack.
package once

import (
	"sync/atomic"

	"github.com/permitgate/permitgate/internal/sched"
)

// A Release's states, in the only order that it takes them.
const (
	holding = iota
	releasing
	released
)

// A Release picks one of a permit's releasers. The zero value is unreleased.
type Release struct {
	state atomic.Uint32 // this type also makes go vet report a copied permit
}

// Begin reports true to its first caller, which must return the units. If it
// then calls End, the others can Await that.
func (r *Release) Begin() bool {
	sched.Step("claim permit")
	return r.state.CompareAndSwap(holding, releasing)
}

// End says that the units are back.
func (r *Release) End() {
	sched.Step("mark permit released")
	r.state.Store(released)
}

// Await holds back a second release while the first is under way. If it
// returned sooner, its caller could try for the units and be refused.
func (r *Release) Await() {
	sched.Step("load permit")
	for r.state.Load() != released {
		sched.Yield("load permit")
	}
}
