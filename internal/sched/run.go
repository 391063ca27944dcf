//go:build explore

package sched

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing/synctest"
	"time"
)

const maxSteps = 20_000 // in one run; more is a livelock

// A Run is one execution, in which one goroutine moves at a time. Its methods
// belong in one synctest bubble, which tells when that goroutine has stopped.
type Run struct {
	choose func(options []string, preempts bool) int

	mu      sync.Mutex // a step may wake several goroutines, which all run to their next marks
	threads []*thread
	actors  int

	exploring bool
	mover     *thread // the one that was last picked, until all are at rest again
	moves     int     // steps, other than those of a spin
	trace     []traced
	ready     []*thread
	names     []string
}

type traced struct {
	who, label string
	explored   bool
}

// Go starts a thread, which runs as far as its first mark.
func (r *Run) Go(name string, f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.addThread(name)
	go func() {
		growStack()
		r.mu.Lock()
		t.adoptGoroutine()
		r.mu.Unlock()
		f()
	}()
}

// growStack grows a new stack in one go, while there is nothing on it to move.
//
//go:noinline
func growStack() {
	var frame [5 << 10]byte
	runtime.KeepAlive(&frame)
}

// Begin is a step that starts a call, and takes in the call's first mark. A
// switch between the two would only make the call seem to start sooner.
func (r *Run) Begin(label string) {
	if running.Load() == r {
		t := r.self()
		t.park(label)
		t.prepaid = true
	}
}

// Sleep is a step that moves the bubble's clock, and so may fire timers.
func (r *Run) Sleep(d time.Duration) {
	if running.Load() == r {
		t := r.self()
		t.sleep = d
		t.park("sleep")
	}
}

// Interleave moves threads, in the order that this run is to try, until none
// can move.
func (r *Run) Interleave() error {
	r.exploring = true
	defer func() { r.exploring = false }()
	return r.Settle()
}

// Settle moves threads in one fixed order until none can move. It is for
// setting a scene.
func (r *Run) Settle() error {
	var last *thread
	for len(r.trace) < maxSteps {
		synctest.Wait()
		r.mover = nil
		t := r.pickThread(last)
		if t == nil {
			return nil
		}
		r.trace = append(r.trace, traced{t.name, t.label, r.exploring})
		if !t.spinning {
			r.moves++
		}
		if t.sleep > 0 {
			time.Sleep(t.sleep)
			synctest.Wait()
		}
		t.parked, t.spinning, t.sleep, last = false, false, 0, t
		r.mover = t
		t.turn <- struct{}{}
	}
	return fmt.Errorf("livelock: still moving after %d steps", maxSteps)
}

// step parks the calling thread at a mark, unless it is sure to be picked again:
// in a scene, the one that moves goes on for as long as it can.
func (r *Run) step(label string) {
	switch t := r.self(); {
	case t.prepaid:
		t.prepaid = false
	case t == r.mover && !r.exploring && len(r.trace) < maxSteps:
		r.trace = append(r.trace, traced{t.name, label, false})
		r.moves++
	default:
		t.park(label)
	}
}

// Count returns how many of the explored steps so far had that label, and were
// taken by threads that [Run.Go] started.
func (r *Run) Count(label string) (steps int) {
	for _, s := range r.trace {
		if s.explored && s.label == label && !strings.HasPrefix(s.who, actorName) {
			steps++
		}
	}
	return steps
}

// pickThread offers the last thread first, if it can go on. Any other choice is
// then a preemption.
func (r *Run) pickThread(last *thread) *thread {
	r.ready, r.names = r.ready[:0], r.names[:0]
	offer := func(t *thread) {
		if t != nil && t.parked && (!t.spinning || r.moves > t.spunAt) {
			r.ready, r.names = append(r.ready, t), append(r.names, t.name)
		}
	}
	offer(last)
	preempts := len(r.ready) > 0
	for _, t := range r.threads {
		if t != last {
			offer(t)
		}
	}
	switch {
	case len(r.ready) == 0:
		return nil
	case !r.exploring:
		return r.ready[0]
	}
	return r.ready[r.choose(r.names, preempts)]
}

var cases = []string{"case1", "case2"}

func (r *Run) pickCase() (i int) {
	if r.exploring {
		i = r.choose(cases, false)
	}
	r.trace = append(r.trace, traced{cases[i], "of the select", r.exploring})
	return i
}

// end lets every goroutine run free: from here on, marks do nothing.
func (r *Run) end() {
	synctest.Wait()
	running.Store(nil)
	for _, t := range r.threads {
		close(t.turn)
	}
}

// describe returns the explored choices as [Replay] reads them, and every step
// as a person does.
func (r *Run) describe() (schedule, steps string) {
	var turns, lines []string
	for rest := r.trace; len(rest) > 0; {
		first := rest[0]
		var labels []string
		for ; len(rest) > 0 && rest[0].who == first.who && rest[0].explored == first.explored; rest = rest[1:] {
			labels = append(labels, rest[0].label)
		}
		if first.explored {
			turns = append(turns, fmt.Sprintf("%s:%d", first.who, len(labels)))
			lines = append(lines, fmt.Sprintf("\t%-7s %s", first.who, strings.Join(labels[:min(len(labels), 40)], ", ")))
		}
	}
	return strings.Join(turns, " "), strings.Join(lines, "\n")
}
