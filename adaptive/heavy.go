package adaptive

import (
	"context"
	"math"
	"slices"

	"github.com/permitgate/permitgate"
)

// A waiter heavier than the limit is oversize. Nobody passes it, so the gate runs
// empty. Then the capacity is lifted just long enough to let it in. Lifting any
// sooner would let in a crowd of light callers.

const savedPromotions = 8

// heavyWaiters is those who are oversize, or whom a lower limit could make so.
type heavyWaiters struct {
	weights []int64 // ascending

	// Shedding serves the newest first, and would pass over an oversize waiter for
	// ever, so it asks one priority higher. Each limit's worth of ordinary calls
	// pays for one such promotion, or a stream of them would starve the rest.
	owed float64
}

func (h *heavyWaiters) earn(weight, limit int64) {
	if weight <= limit {
		h.owed = max(0, h.owed-float64(weight)/float64(limit))
	}
}

func promoted(r permitgate.Request) permitgate.Request {
	r.Priority = min(r.Priority, math.MaxInt8-1) + 1
	return r
}

func (l *Limiter) waitHeavy(ctx context.Context, r permitgate.Request) error {
	l.mu.Lock()
	if r.Weight > l.controller.limit && l.heavy.owed < savedPromotions {
		l.heavy.owed++
		r = promoted(r)
	}
	at, _ := slices.BinarySearch(l.heavy.weights, r.Weight)
	l.heavy.weights = slices.Insert(l.heavy.weights, at, r.Weight)
	l.resize()
	l.mu.Unlock()

	_, err := l.gate.Enter(ctx, r)

	l.mu.Lock()
	defer l.mu.Unlock()
	at, _ = slices.BinarySearch(l.heavy.weights, r.Weight)
	l.heavy.weights = slices.Delete(l.heavy.weights, at, at+1)
	l.resize()
	return err
}

// refit must follow every return of units. It lifts the capacity of an empty gate,
// and takes back a lift that lighter callers reached first.
func (l *Limiter) refit() {
	if l.oversize.Load() && (l.gate.Active() == 0 || l.gate.Capacity() > l.verdict.Load().limit) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.resize()
	}
}

// resize gives the gate the limit, and then, while that leaves it empty, the weight
// of each oversize waiter in turn. It needs mu.
//
// It sets oversize before it reads Active, and a releaser does the opposite, so one
// of the two sees an empty gate with an oversize waiter.
func (l *Limiter) resize() {
	capacity, weights := l.controller.limit, l.heavy.weights
	l.oversize.Store(len(weights) > 0 && weights[len(weights)-1] > capacity)
	for {
		if l.gate.Capacity() != capacity {
			_ = l.gate.Resize(capacity) // fails only when closed
		}
		if !l.oversize.Load() || capacity == weights[len(weights)-1] || l.gate.Active() > 0 {
			return
		}
		next, _ := slices.BinarySearch(weights, capacity+1)
		capacity = weights[next]
	}
}
