package bulkhead

import (
	"context"
	"sync"
	"sync/atomic"
)

const (
	stripes   = 64
	cacheLine = 64 // bytes
)

// A census counts the calls that hold or wait, to tell when there are none.
// Draining each partition in turn would not do: work can move from one that is
// still to be checked to one that has been. The count is striped so that calls
// on different partitions do not write to one word.
type census struct {
	counts [stripes]struct {
		_             [cacheLine - 16]byte
		entered, left atomic.Uint64 // only ever grow
	}
	_ [cacheLine]byte

	draining atomic.Int64 // calls of drain that may be in drains
	mu       sync.Mutex
	drains   map[chan struct{}]struct{}
}

func (c *census) enter(index int) { c.counts[index%stripes].entered.Add(1) }

// leave looks for emptiness itself. A drain that was only woken to look would
// miss it if the caller acquired again at once.
func (c *census) leave(index int) {
	c.counts[index%stripes].left.Add(1)
	if c.draining.Load() > 0 && c.empty() {
		c.finishDrains()
	}
}

// empty reads every departure before any arrival. If the sums agree, then all
// who had entered at the instant between the two passes had also left.
func (c *census) empty() bool {
	var entered, left uint64
	for i := range c.counts {
		left += c.counts[i].left.Load()
	}
	for i := range c.counts {
		entered += c.counts[i].entered.Load()
	}
	return entered == left
}

// finishDrains checks under the lock, so that no drain is ended by an instant
// from before it began.
func (c *census) finishDrains() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.empty() {
		for drained := range c.drains {
			close(drained)
		}
		c.drains = nil
	}
}

func (c *census) drain(ctx context.Context) error {
	c.draining.Add(1)
	defer c.draining.Add(-1)

	drained := make(chan struct{})
	c.mu.Lock()
	if c.drains == nil {
		c.drains = map[chan struct{}]struct{}{}
	}
	c.drains[drained] = struct{}{}
	c.mu.Unlock()
	c.finishDrains()

	select {
	case <-drained:
		return nil
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, waiting := c.drains[drained]; !waiting {
		return nil
	}
	delete(c.drains, drained)
	return ctx.Err()
}
