//go:build explore

package sched

import (
	"runtime"
	"sync/atomic"
)

// running is the run in progress. Outside one, the marks do what they do
// without the build tag.
var running atomic.Pointer[Run]

// Step waits until the scheduler picks this goroutine.
func Step(label string) {
	if r := running.Load(); r != nil {
		r.step(label)
	}
}

// Select is a step before a select on two channels, each buffered or only ever
// closed. If both are ready, the scheduler picks one and hides the other.
func Select(label string, a, b <-chan struct{}) (_, _ <-chan struct{}) {
	r := running.Load()
	if r == nil {
		return a, b
	}
	r.step(label)
	switch {
	case !ready(a) || !ready(b):
		return a, b
	case r.pickCase() == 0:
		return a, nil
	}
	return nil, b
}

func ready(c <-chan struct{}) bool {
	if len(c) > 0 {
		return true
	}
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Yield is a step that cannot be picked until another goroutine has moved.
func Yield(label string) {
	r := running.Load()
	if r == nil {
		runtime.Gosched()
		return
	}
	t := r.self()
	t.spinning, t.spunAt = true, r.moves
	t.park(label)
}
