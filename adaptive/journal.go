package adaptive

import (
	"go.uber.org/atomic"

	"github.com/permitgate/permitgate/adaptive/internal/control"
)

const journalSize = 64

// A journal carries events from callers to the controller, so that a caller needs no
// lock. It is a ring with any number of writers, and one reader at a time.
type journal struct {
	next  atomic.Int64 // the number of the next event to be written
	read  atomic.Int64 // the same, to be read; only the reader writes it
	slots [journalSize]struct {
		written atomic.Int64 // 1 more than the number of the event, once that is complete
		event   control.Event
	}
}

// write returns the event's number, or false if the ring is full. That number becomes
// the ID of an admission.
func (j *journal) write(e *control.Event) (number int64, ok bool) {
	for {
		number = j.next.Load()
		if number-j.read.Load() >= journalSize {
			return 0, false
		}
		if j.next.CompareAndSwap(number, number+1) {
			break
		}
	}
	slot := &j.slots[number%journalSize]
	if slot.event = *e; e.Kind == control.Admitted {
		slot.event.ID = number
	}
	slot.written.Store(number + 1)
	return number, true
}

// replay hands the controller at most one ring of events. It stops at one that is still
// being written, since later ones may depend on it.
func (j *journal) replay(c *control.Controller) {
	first := j.read.Load()
	number := first
	for ; number < first+journalSize && j.slots[number%journalSize].written.Load() == number+1; number++ {
		c.Record(&j.slots[number%journalSize].event)
	}
	j.read.Store(number)
}
