package twopc

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/observe"
	"github.com/permitgate/permitgate/internal/refusal"
	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/internal/setting"
)

// ErrDuplicateID is matched by the error of [Budget.Admit] for an id that has a
// slot already. It is not a refusal for load, and not an outcome: the earlier
// transaction may yet commit.
var ErrDuplicateID = refusal.ErrDuplicateID

// A Budget is a set of slots keyed by transaction id. It refuses what would
// exceed its capacity, and never queues. Make one with [New], and do not copy it.
//
// Any string is an id. All methods are safe from any goroutine. A budget owns no
// goroutine and needs no closing.
type Budget struct {
	watcher *observe.Watcher // nil without observers; called only while mu is not held

	mu       sched.Mutex
	capacity int64            // at least 1
	slots    map[string]*slot // above capacity only by Adopt or Resize
	peak     int              // the most entries that this map has had
}

// smallMap is a number of entries up to which a map is not worth shrinking.
const smallMap = 64

// A slot is immutable. Its address tells it from a later one with the same id.
type slot struct {
	since   time.Time
	adopted bool
}

// New returns a budget with that many slots. A capacity below 1 gives a
// [*permitgate.LimitError]. For a capacity that comes as text, pass that of
// [permitgate.ParseCap].
func New(capacity int64, opts ...Option) (*Budget, error) {
	b := &Budget{slots: make(map[string]*slot)}
	if err := b.Resize(capacity); err != nil {
		return nil, err
	}
	var c config
	if err := setting.Apply(&c, opts); err != nil {
		return nil, err
	}
	b.watcher = c.Watcher
	return b, nil
}

// Admit takes a slot for a new transaction, which keeps it until
// [Budget.Release]. It fails, for the first reason that applies, with
// [ErrDuplicateID] or with a [*permitgate.LimitError] that matches
// [permitgate.ErrOverloaded].
//
// A call that fails takes nothing, so do not release after it: the slot of a
// duplicate id belongs to the earlier transaction.
func (b *Budget) Admit(id string) error {
	s, err := b.admit(id)
	if err != nil {
		if b.watcher != nil {
			observe.Refused(context.Background(), nil, b.watcher, oneSlot, observe.Refusal{Err: err})
		}
		return err
	}
	b.announce(func() { b.release(id, s) })
	return nil
}

func (b *Budget) admit(id string) (*slot, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.slots[id] != nil {
		return nil, fmt.Errorf("%w: %q", ErrDuplicateID, id)
	}
	if outstanding := int64(len(b.slots)); outstanding >= b.capacity {
		return nil, &permitgate.LimitError{Capacity: b.capacity, Outstanding: outstanding}
	}
	s := &slot{since: time.Now()}
	b.slots[id] = s
	return s, nil
}

// Adopt takes a slot, even above capacity, for a transaction that has been
// prepared for age already. Ask the database for the age, so that its clock need
// not agree with this one. A negative age, from a clock set back, counts as 0.
//
// It reports whether it took a slot. For an id that has one it does nothing, so
// a transaction may be adopted once for each participant that it is found on.
func (b *Budget) Adopt(id string, age time.Duration) bool {
	s := &slot{since: time.Now().Add(-max(age, 0)), adopted: true}
	b.mu.Lock()
	isNew := b.slots[id] == nil
	if isNew {
		b.slots[id] = s
	}
	b.mu.Unlock()
	if isNew {
		b.announce(func() {}) // it is prepared, whatever an observer does
	}
	return isNew
}

// Release frees the slot of a transaction that every participant has resolved,
// and reports whether it had one. Any goroutine may call it, any number of times.
// If an id is used again, a late Release frees the new transaction's slot.
func (b *Budget) Release(id string) bool {
	return b.release(id, nil)
}

// release frees id's slot. Given only, it frees no slot but that one.
func (b *Budget) release(id string, only *slot) bool {
	b.mu.Lock()
	s := b.slots[id]
	found := s != nil && (only == nil || s == only)
	if found {
		b.remove(id)
	}
	b.mu.Unlock()
	if found && b.watcher != nil {
		b.watcher.TellReleased(oneSlot, time.Since(s.since))
	}
	return found
}

// remove needs mu. A map keeps the size of its peak, and so does its clone, so
// one that has mostly emptied is built anew.
func (b *Budget) remove(id string) {
	b.peak = max(b.peak, len(b.slots))
	delete(b.slots, id)
	if b.peak > smallMap && len(b.slots) <= b.peak/4 {
		b.slots, b.peak = maps.Collect(maps.All(b.slots)), len(b.slots)
	}
}

// Resize changes the capacity. It revokes nothing: after a shrink, admissions
// are refused until fewer slots are taken than the new capacity.
//
// A capacity below 1 gives a [*permitgate.LimitError] and changes nothing. Unlike
// a gate, a budget is not switched off by 0: with no slot taken, its refusals
// would read as a bad capacity and not as overload.
func (b *Budget) Resize(capacity int64) error {
	if capacity < 1 {
		return &permitgate.LimitError{Capacity: capacity}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.capacity = capacity
	return nil
}
