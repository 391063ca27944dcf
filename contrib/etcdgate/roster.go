package etcdgate

import (
	"context"
	"sync"
	"sync/atomic"
)

// A tie is a child of a caller's context that the end of a tenure cancels.
type tie struct {
	context.Context
	cancel context.CancelCauseFunc
	tenure int64

	previous, next *tie // under the roster's lock
}

func (t *tie) enforce(current *terms) {
	if t.tenure != current.tenure {
		t.cancel(ErrCutOff)
	}
}

// A roster is a member's ties. They are its own links, so that listing one
// allocates nothing.
type roster struct {
	mu    sync.Mutex
	first *tie
}

// tie completes t as a child of parent, lists it until untie, and puts it in the
// slot. It returns what is in the slot then, since another may have got there first.
func (m *Member) tie(parent context.Context, t *tie, slot *atomic.Pointer[tie]) *tie {
	t.Context, t.cancel = context.WithCancelCause(parent)
	r := &m.roster
	r.mu.Lock()
	if t.next = r.first; t.next != nil {
		t.next.previous = t
	}
	r.first = t
	r.mu.Unlock()
	t.enforce(m.terms.Load()) // they may have changed before it was listed
	if !slot.CompareAndSwap(nil, t) {
		m.untie(t)
	}
	return slot.Load()
}

func (m *Member) untie(t *tie) {
	r := &m.roster
	r.mu.Lock()
	if t.previous != nil {
		t.previous.next = t.next
	} else if r.first == t {
		r.first = t.next
	}
	if t.next != nil {
		t.next.previous = t.previous
	}
	t.previous, t.next = nil, nil
	r.mu.Unlock()
	t.cancel(nil)
}

// enforce cancels the ties that the terms rule out. It does so outside the lock,
// since a cancellation calls the parent, which may be another call of this member.
func (r *roster) enforce(current *terms) {
	var all []*tie
	r.mu.Lock()
	for t := r.first; t != nil; t = t.next {
		all = append(all, t)
	}
	r.mu.Unlock()
	for _, t := range all {
		t.enforce(current)
	}
}
