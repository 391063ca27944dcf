//go:build explore

package sched

import (
	"context"
	"fmt"
	"runtime/pprof"
	"time"
	"unsafe"
)

// actorName, with a number, names a goroutine that the code under test started.
const actorName = "actor"

// A thread is a goroutine under the scheduler. Its goroutine writes the fields
// while it moves, and the scheduler does while all are at rest.
type thread struct {
	name     string
	identity unsafe.Pointer
	turn     chan struct{}

	parked   bool   // at a mark; otherwise blocked in a real operation, or ended
	label    string // of that mark
	prepaid  bool   // its next mark is part of the step that it is taking
	spinning bool
	spunAt   int           // the run's moves when it began to spin
	sleep    time.Duration // to put on the clock when it is picked
}

func (t *thread) park(label string) {
	t.parked, t.label = true, label
	<-t.turn
}

// A goroutine is known by the address of its profiler labels: Go has no other
// value local to a goroutine that is quick to read. The runtime promises to keep
// this function for such callers.
//
//go:linkname profilerLabels runtime/pprof.runtime_getProfLabel
func profilerLabels() unsafe.Pointer

// self returns the calling goroutine's thread. A goroutine that the code under
// test starts must clear its profiler labels before its first mark, as the
// actor does, or it would pass for its parent.
func (r *Run) self() *thread {
	r.mu.Lock()
	defer r.mu.Unlock()
	identity := profilerLabels()
	for _, t := range r.threads {
		if t.identity != identity {
			continue
		}
		if t.parked {
			panic("sched: a goroutine has inherited the profiler labels of " + t.name)
		}
		return t
	}
	r.actors++
	t := r.addThread(fmt.Sprint(actorName, r.actors))
	t.adoptGoroutine()
	return t
}

// addThread needs r.mu.
func (r *Run) addThread(name string) *thread {
	t := &thread{name: name, identity: unsafe.Pointer(r), turn: make(chan struct{}, 1)}
	r.threads = append(r.threads, t)
	return t
}

func (t *thread) adoptGoroutine() {
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("thread", t.name)))
	t.identity = profilerLabels()
}
