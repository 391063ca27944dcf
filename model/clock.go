package model

import "time"

// Sleep moves the gate's clock forward. Each waiter whose Config.MaxWait runs
// out meanwhile leaves in its turn, unless an earlier one's leaving has got it a
// grant (rule 7). Of those due at one instant, higher priorities leave first.
func (g Gate) Sleep(d time.Duration) (Gate, Outcome) {
	g.now += max(0, d)
	var woken []Wake
	for g.maxWait > 0 && len(g.waiters) > 0 && g.now-g.waiters[0].since >= g.maxWait {
		due := g.waiters[0]
		for _, w := range g.waiters {
			if w.since == due.since && w.priority > due.priority {
				due = w
			}
		}
		var out Outcome
		g, out = g.Expire(due.id)
		woken = append(woken, out.Woken...)
	}
	return g, Outcome{Woken: woken}
}

// Expire runs out a waiter's maximum wait, whatever the gate's clock says. It is
// for a caller that keeps the time itself. It does nothing to a call that is not
// in the queue, so a grant beats it and a drain ignores it (rule 7).
func (g Gate) Expire(id ID) (Gate, Outcome) { return g.dismiss(WaitTimeout, only(id)) }
