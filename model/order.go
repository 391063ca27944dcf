package model

import "slices"

// foremost returns the chosen waiter that leads the order: highest priority,
// then oldest, or newest while the gate sheds.
func (g Gate) foremost(chosen func(claim) bool) (best claim, found bool) {
	newestFirst := g.sheds()
	for _, w := range g.waiters {
		if chosen(w) && (!found || w.priority > best.priority || w.priority == best.priority && newestFirst) {
			best, found = w, true
		}
	}
	return best, found
}

// hindmost returns the newest waiter of the lowest priority (rule 17).
func (g Gate) hindmost() (last claim, found bool) {
	for _, w := range g.waiters {
		if !found || w.priority <= last.priority {
			last, found = w, true
		}
	}
	return last, found
}

// next returns the waiter to grant now, if there is one (rules 5 and 6).
func (g Gate) next() (_ claim, found bool) {
	switch {
	case len(g.waiters) == 0 || g.available() < 1:
		return claim{}, false
	case g.fits(g.first):
		return g.first, true
	case g.mayPass():
		return g.foremost(g.fits)
	}
	return claim{}, false
}

// mayPass reports whether rule 6 lets anyone in ahead of the first waiter.
func (g Gate) mayPass() bool { return g.passed < g.maxBypass }

// outranksAll reports whether c has a higher priority than any waiter. None has
// a higher one than the first.
func (g Gate) outranksAll(c claim) bool { return len(g.waiters) == 0 || c.priority > g.first.priority }

// enqueue adds a waiter, which may take the place of the first.
func (g Gate) enqueue(c claim) Gate {
	// Without this, newer waiters would never let a heavy one gather its units.
	keepsItsPlace := g.maxBypass != Unbounded && (g.available() > 0 || g.passed > 0)
	if g.outranksAll(c) || g.sheds() && c.priority == g.first.priority && !keepsItsPlace {
		g.first, g.passed = c, 0
	}
	g.waiters = append(slices.Clip(g.waiters), c)
	return g
}

// dequeue takes c out of the queue, if it is there.
func (g Gate) dequeue(c claim) Gate {
	if i := slices.IndexFunc(g.waiters, only(c.id)); i >= 0 {
		g.waiters = without(g.waiters, i)
	}
	if c == g.first {
		g.first, _ = g.foremost(everyone)
		g.passed = 0
	}
	if len(g.waiters) == 0 {
		g.rounds, g.served = 0, 0
	}
	return g
}
