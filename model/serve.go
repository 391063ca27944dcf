package model

import (
	"cmp"
	"slices"
)

func (g Gate) available() int64 { return g.capacity + g.lent - g.withheld - g.held }
func (g Gate) room() int64      { return max(0, g.capacity-g.held) }
func (g Gate) idle() bool       { return g.held == 0 && len(g.waiters) == 0 }

// fits includes a caller that runs alone, on a gate with every unit free (rule 23).
func (g Gate) fits(c claim) bool {
	return c.weight <= g.available() || g.couldHold(c) && g.available() == g.capacity && g.runsAlone
}

// couldHold reports whether c would fit if nothing were held or withheld.
func (g Gate) couldHold(c claim) bool { return c.weight <= g.capacity || g.runsAlone && g.capacity > 0 }

// serve ends every change. It grants waiters for as long as it can (rules 5 and
// 6), and then ends the drains of an idle gate (rule 13).
func (g Gate) serve(woken []Wake) (Gate, Outcome) {
	for {
		g = g.followTurns()
		next, found := g.next()
		if !found {
			break
		}
		g, woken = g.admit(next, append(woken, Wake{next.id, OK}))
	}
	g = g.discountLoner()
	if g.idle() {
		for _, id := range g.drains {
			woken = append(woken, Wake{id, OK})
		}
		g.drains = nil
	}
	return g, Outcome{Woken: woken}
}

// admit gives a permit to a waiter or a newcomer.
func (g Gate) admit(c claim, woken []Wake) (Gate, []Wake) {
	g.held += c.weight
	at, _ := slices.BinarySearchFunc(g.permits, c.id, func(p permit, id ID) int { return cmp.Compare(p.id, id) })
	g.permits = slices.Insert(slices.Clip(g.permits), at, permit{c.id, c.weight})
	if len(g.waiters) == 0 {
		return g, woken
	}

	if !g.outranksFirst(c) && c != g.first {
		g = g.pass(c)
	}
	// The count comes before a granted first's successor is chosen.
	g, roundEnded := g.count(c.weight)
	g = g.dequeue(c, true)
	if roundEnded {
		return g.fail(Shed, g.stale, woken)
	}
	return g, woken
}

// pass counts an admission ahead of the first waiter (rules 6 and 21).
func (g Gate) pass(c claim) Gate {
	if g.gathers {
		g.passed, g.gathering = 1, g.gathering.passed(c, slices.Contains(g.waiters, c), g.first, g.now)
	} else if g.maxBypass != Unbounded {
		g.passed++
	}
	return g
}

// fail takes the chosen waiters out of the queue, and serves nobody.
func (g Gate) fail(why Result, chosen func(claim) bool, woken []Wake) (Gate, []Wake) {
	for _, w := range g.waiters {
		if chosen(w) {
			g = g.dequeue(w, false)
			woken = append(woken, Wake{w.id, why})
		}
	}
	return g, woken
}

// dismiss fails the chosen waiters, and serves those that they were blocking.
func (g Gate) dismiss(why Result, chosen func(claim) bool) (Gate, Outcome) {
	g, woken := g.fail(why, chosen, nil)
	return g.serve(woken)
}

func everyone(claim) bool { return true }

func only(id ID) func(claim) bool {
	return func(c claim) bool { return c.id == id }
}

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
