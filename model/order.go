package model

import "slices"

// foremost returns the chosen waiter that leads the order: highest priority, then the
// key whose turn it is, then oldest. While the gate sheds, the last is the greatest age
// and then the newest.
func (g Gate) foremost(chosen func(claim) bool) (best claim, found bool) {
	for _, w := range g.waiters {
		if chosen(w) && (!found || g.overtakes(w, best)) {
			best, found = w, true
		}
	}
	return best, found
}

// overtakes reports whether a waiter goes before one that came earlier.
func (g Gate) overtakes(later, earlier claim) bool {
	if later.priority != earlier.priority {
		return later.priority > earlier.priority
	}
	if g.fairShare && later.key != earlier.key {
		return g.turnsAhead(later) < g.turnsAhead(earlier)
	}
	return g.sheds() && later.age >= earlier.age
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
	case !g.hasFirst() || g.available() < 1:
		return claim{}, false
	case g.fits(g.first):
		return g.first, true
	case g.mayPass():
		return g.foremost(g.fits)
	}
	return claim{}, false
}

// hasFirst is false if nobody waits whom the capacity could hold (rule 19).
func (g Gate) hasFirst() bool { return g.first != claim{} }

// chooseFirst fills the first place anew. While units gather for a waiter, only a
// higher priority goes before it.
func (g Gate) chooseFirst() Gate {
	g.first, _ = g.foremost(g.couldHold)
	if g.gathering.holdsBack() && g.gathering.target.priority >= g.first.priority {
		g.first = g.gathering.target
	}
	g.passed = 0
	return g
}

// mayPass reports whether rules 6 and 21 let anyone in ahead of the first waiter.
func (g Gate) mayPass() bool { return g.passed < g.maxBypass && !g.strict && !g.gathering.holdsBack() }

// outranksFirst reports whether c would pass nobody.
func (g Gate) outranksFirst(c claim) bool { return !g.hasFirst() || c.priority > g.first.priority }

// enqueue adds a waiter, which may have the first place filled anew.
func (g Gate) enqueue(c claim) Gate {
	if len(g.waiters) == 0 && g.loan.Interval > 0 {
		g.lent = max(0, g.held-g.capacity)
	}
	// Without this, newer waiters would never let a heavy one gather its units.
	guarded := g.maxBypass != Unbounded || g.strict || g.gathering.holdsBack()
	keepsItsPlace := g.starves(g.first) || guarded && (g.available() > 0 || g.passed > 0)
	g.waiters = append(slices.Clip(g.waiters), c)
	g = g.giveTag(c)
	if g.couldHold(c) && (g.outranksFirst(c) || g.sheds() && c.priority == g.first.priority && !keepsItsPlace) {
		return g.chooseFirst()
	}
	return g
}

// dequeue takes c out of the queue, if it is there.
func (g Gate) dequeue(c claim, granted bool) Gate {
	if i := slices.IndexFunc(g.waiters, only(c.id)); i >= 0 {
		g.waiters = without(g.waiters, i)
		g = g.settleTag(c, granted)
	}
	if c == g.gathering.target && granted {
		g.gathering = g.gathering.succeeded(g.capacity)
	} else if c == g.gathering.target {
		g.gathering = g.gathering.closed()
	}
	if c == g.first {
		g = g.chooseFirst()
	}
	if len(g.waiters) == 0 {
		g.rounds, g.served, g.lent, g.gathering = 0, 0, 0, gathering{}
	}
	return g
}
