package bulkhead

import (
	"go.uber.org/atomic"

	"github.com/permitgate/permitgate/internal/ledger"
	"github.com/permitgate/permitgate/internal/sched"
)

const sealed = -1

// A total is the second stage, as callers see it.
type total struct {
	// free is the units available, which callers take and give by compare-and-swap.
	// It is sealed during the actor's turns, and after one that leaves a waiter or
	// more held than the capacity. As it counts what is free and not what is held,
	// a swap that straddles a resize is still right.
	free atomic.Int64
	_    [cacheLine]byte

	mu        sched.Mutex
	published ledger.Tally // under mu; its Held counts only while free is sealed
}

func newTotal(c ledger.Rules) *total {
	t := &total{published: ledger.Tally{Books: ledger.Books{Limits: ledger.Limits{Capacity: c.Capacity}, QueueCapacity: c.QueueCapacity}}}
	t.free.Store(c.Capacity)
	return t
}

func (t *total) load() int64 {
	sched.Step("load total")
	return t.free.Load()
}

// add gives units, or takes them if negative. It fails if they are not there, or
// the actor has to decide.
func (t *total) add(units int64) bool {
	for {
		free := t.load()
		if free == sealed || free+units < 0 {
			return false
		}
		sched.Step("swap total")
		if t.free.CompareAndSwap(free, free+units) {
			return true
		}
	}
}

// tally needs mu.
func (t *total) tally() ledger.Tally {
	tally := t.published
	if free := t.load(); free != sealed {
		tally.Held = tally.Capacity - free
	}
	return tally
}

// seal shuts callers out, and returns the books as they have left them.
func (t *total) seal() ledger.Books {
	t.mu.Lock()
	defer t.mu.Unlock()
	if free := t.free.Swap(sealed); free != sealed {
		t.published.Held = t.published.Capacity - free
	}
	return t.published.Books
}

// publish lets callers back in, if they can do without the actor.
func (t *total) publish(tally ledger.Tally) (open bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.published = tally
	if open = tally.Pending == 0 && tally.Available() >= 0; open {
		t.free.Store(tally.Available())
	}
	return open
}
