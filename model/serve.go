package model

import (
	"cmp"
	"slices"
)

func (g Gate) available() int64 { return g.capacity - g.held - g.withheld }
func (g Gate) room() int64      { return max(0, g.capacity-g.held) }
func (g Gate) idle() bool       { return g.held == 0 && len(g.waiters) == 0 }

// mayPass reports whether rule 6 lets anyone in ahead of the oldest waiter.
func (g Gate) mayPass() bool { return len(g.waiters) == 0 || g.passed < g.maxBypass }

// serve ends every change. It grants each waiter that fits, in arrival order
// (rules 5 and 6), and then ends the drains of an idle gate (rule 13).
func (g Gate) serve(woken []Wake) (Gate, Outcome) {
	for _, w := range g.waiters {
		if w.weight <= g.available() && (w == g.waiters[0] || g.mayPass()) {
			g = g.admit(w)
			woken = append(woken, Wake{w.id, OK})
		}
	}
	if g.idle() {
		for _, id := range g.drains {
			woken = append(woken, Wake{id, OK})
		}
		g.drains = nil
	}
	return g, Outcome{Woken: woken}
}

// admit gives a permit to a waiter or a newcomer.
func (g Gate) admit(c claim) Gate {
	if len(g.waiters) > 0 && g.maxBypass != Unbounded {
		g.passed++
	}
	g.held += c.weight
	at, _ := slices.BinarySearchFunc(g.permits, c.id, func(p claim, id ID) int { return cmp.Compare(p.id, id) })
	g.permits = slices.Insert(slices.Clip(g.permits), at, c)
	return g.dequeue(c)
}

// dequeue takes c out of the queue. A new oldest waiter has not been passed yet.
func (g Gate) dequeue(c claim) Gate {
	i := slices.Index(g.waiters, c)
	if i == 0 {
		g.passed = 0
	}
	if i >= 0 {
		g.waiters = without(g.waiters, i)
	}
	return g
}

// dismiss fails the chosen waiters, and serves those that they were blocking.
func (g Gate) dismiss(why Result, chosen func(claim) bool) (Gate, Outcome) {
	var woken []Wake
	for _, w := range g.waiters {
		if chosen(w) {
			g = g.dequeue(w)
			woken = append(woken, Wake{w.id, why})
		}
	}
	return g.serve(woken)
}

func everyone(claim) bool { return true }

// free takes back units, and reports those that did not go to waiters (rule 9).
func (g Gate) free(held, withheld int64) (Gate, Outcome) {
	before := g.available()
	g.held -= held
	g.withheld -= withheld
	g, out := g.serve(nil)
	out.Freed = max(0, g.available()-before)
	return g, out
}

// without returns s less its element i, and leaves s alone.
func without[T any](s []T, i int) []T {
	if i == 0 {
		return s[1:]
	}
	return slices.Concat(s[:i], s[i+1:])
}
