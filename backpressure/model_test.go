package backpressure

import (
	"context"
	"maps"
	"slices"

	"github.com/permitgate/permitgate"
)

// A model is the package's rules, in sequence and on a clock of whole steps. It
// keeps the loan as a count of its own, where the gate derives it.
type model struct {
	capacity, ceiling, amount int64
	queueCapacity             int
	interval, maxWait         int // steps; a max wait of 0 is none

	held, withheld, lent int64
	waited               int    // steps during which someone has waited
	owed                 *int64 // the units of a refill that is under way
	queue                []waiter
	drains               []int
	outcomes             map[int]error // of each call so far, by id
	holders              map[int]int64 // the weight of each call that holds
	closed               bool
}

type waiter struct {
	id     int
	weight int64
	since  int // the model's waited when it joined
}

// clone also makes the maps of a new model.
func (m model) clone() *model {
	m.queue, m.drains = slices.Clone(m.queue), slices.Clone(m.drains)
	m.outcomes, m.holders = maps.Collect(maps.All(m.outcomes)), maps.Collect(maps.All(m.holders))
	return &m
}

func (m *model) free() int64 { return m.capacity + m.lent - m.withheld - m.held }

func (m *model) counts() counts {
	return counts{m.held + m.withheld, m.free(), m.withheld, m.lent, len(m.queue)}
}

// judge returns what a newcomer gets, which may be errWaiting.
func (m *model) judge(weight int64, try, ended bool) error {
	switch {
	case weight < 1:
		return permitgate.ErrInvalidWeight
	case ended:
		return context.Canceled
	case m.closed:
		return permitgate.ErrClosed
	case weight > m.capacity:
		return permitgate.ErrTooHeavy
	case len(m.queue) == 0 && weight <= m.free():
		return nil
	case try:
		return permitgate.ErrUnavailable
	case len(m.queue) >= m.queueCapacity:
		return permitgate.ErrQueueFull
	}
	return errWaiting
}

func (m *model) screen(weight int64) error {
	if err := m.judge(weight, false, false); err != errWaiting {
		return err
	}
	return nil
}

func (m *model) call(id int, weight int64, try, ended bool) {
	switch m.outcomes[id] = m.judge(weight, try, ended); m.outcomes[id] {
	case nil:
		m.grant(id, weight)
	case errWaiting:
		m.queue = append(m.queue, waiter{id, weight, m.waited})
	}
}

func (m *model) grant(id int, weight int64) {
	m.outcomes[id], m.holders[id] = nil, weight
	m.held += weight
}

func (m *model) drain(id int) {
	m.outcomes[id], m.drains = errWaiting, append(m.drains, id)
	m.serve()
}

func (m *model) serve() {
	for len(m.queue) > 0 && m.queue[0].weight <= m.free() {
		m.grant(m.queue[0].id, m.queue[0].weight)
		m.queue = m.queue[1:]
	}
	if len(m.queue) > 0 {
		return
	}
	m.lent -= min(m.lent, m.free())
	if m.held == 0 {
		for _, id := range m.drains {
			m.outcomes[id] = nil
		}
		m.drains = nil
	}
}

func (m *model) release(id int) {
	m.held -= m.holders[id]
	delete(m.holders, id)
	m.serve()
}

// leave ends the wait of an acquire or a drain, if it has not ended.
func (m *model) leave(id int, err error) {
	if m.outcomes[id] == errWaiting {
		m.outcomes[id] = err
		m.queue = slices.DeleteFunc(m.queue, func(w waiter) bool { return w.id == id })
		m.drains = slices.DeleteFunc(m.drains, func(drain int) bool { return drain == id })
		m.serve()
	}
}

// step moves the clock. It reports false if a refill and a max wait fall due
// together, for the rules let either come first.
func (m *model) step() (decided bool) {
	if len(m.queue) == 0 {
		return true
	}
	m.waited++
	expired := func() bool { return len(m.queue) > 0 && m.waited-m.queue[0].since == m.maxWait }
	if m.waited%m.interval == 0 {
		if expired() {
			return false
		}
		m.sizeRefill()
		m.addRefill()
	}
	for expired() {
		m.leave(m.queue[0].id, permitgate.ErrWaitTimeout)
	}
	return true
}

// sizeRefill and addRefill are the two steps of a refill. Concurrent calls can
// come between them.
func (m *model) sizeRefill() {
	m.owed = new(int64)
	if len(m.queue) > 0 {
		m.owed = new(m.amount + int64(len(m.queue)+9)/10)
	}
}

// addRefill reports false if no refill has been sized.
func (m *model) addRefill() bool {
	if m.owed == nil {
		return false
	}
	for range *m.owed {
		if m.withheld > 0 {
			m.withheld--
		} else if m.capacity+m.lent < m.ceiling {
			m.lent++
		}
	}
	m.owed = nil
	m.serve()
	return true
}

func (m *model) failWaiters(err error) {
	for _, w := range m.queue {
		m.outcomes[w.id] = err
	}
	m.queue = nil
	m.serve()
}

// reset takes a nil available for a reset without that option.
func (m *model) reset(available *int64) error {
	switch {
	case available != nil && *available < 0:
		return permitgate.ErrInvalidConfig
	case m.closed:
		return permitgate.ErrClosed
	}
	m.failWaiters(permitgate.ErrReset)
	if available != nil {
		m.withheld = max(0, m.capacity-m.held-*available)
	}
	return nil
}

func (m *model) close() {
	m.closed = true
	m.failWaiters(permitgate.ErrClosed)
}
