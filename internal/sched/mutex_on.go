//go:build explore

package sched

import "sync"

// A Mutex is a lock whose Lock is a mark. It waits on a channel, since a bubble
// does not count a goroutine that waits for a sync.Mutex as at rest.
type Mutex struct {
	mu     sync.Mutex // never held across a mark
	locked bool
	freed  chan struct{} // made by the first to wait, and closed by Unlock
}

// Lock is a step. Those that one Unlock wakes each take another, so the
// scheduler picks the winner.
func (m *Mutex) Lock() {
	for {
		Step("lock")
		freed := m.try()
		if freed == nil {
			return
		}
		<-freed
	}
}

// try takes the lock and returns nil, or returns what to wait for.
func (m *Mutex) try() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.locked {
		m.locked = true
		return nil
	}
	if m.freed == nil {
		m.freed = make(chan struct{})
	}
	return m.freed
}

// Unlock is no step: others can tell that it has happened only by locking.
func (m *Mutex) Unlock() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.locked = false
	if m.freed != nil {
		close(m.freed)
		m.freed = nil
	}
}
