package model

import "time"

// Sleep moves the gate's clock forward, and applies each timed rule as it falls due.
// At one instant, gathering (rule 21) and refills (rule 24) come first. Then each
// waiter whose Config.MaxWait has run out leaves in its turn, higher priorities first,
// unless an earlier one's leaving has got it a grant (rule 7).
func (g Gate) Sleep(d time.Duration) (Gate, Outcome) {
	end := g.now + max(0, d)
	var woken []Wake
	for {
		var out Outcome
		switch {
		case g.gathering.timed && g.now >= g.gathering.until:
			g.gathering = g.gathering.timeIsUp(g.held)
			g, out = g.serve(nil)
		case g.loan.Interval > 0 && g.waited >= g.loan.Interval:
			g, out = g.refillOnTime().serve(nil)
		case g.maxWait > 0 && len(g.waiters) > 0 && g.now-g.waiters[0].since >= g.maxWait:
			g, out = g.Expire(g.highestOf(g.waiters[0].since).id)
		case g.now == end:
			return g, Outcome{Woken: woken}
		default:
			g = g.Lapse(g.untilNextRule(end - g.now))
		}
		woken = append(woken, out.Woken...)
	}
}

// highestOf returns the oldest waiter of the highest priority that came at that time.
func (g Gate) highestOf(since time.Duration) (best claim) {
	best = g.waiters[0]
	for _, w := range g.waiters {
		if w.since == since && w.priority > best.priority {
			best = w
		}
	}
	return best
}

func (g Gate) untilNextRule(atMost time.Duration) time.Duration {
	if g.gathering.timed {
		atMost = min(atMost, g.gathering.until-g.now)
	}
	if len(g.waiters) > 0 && g.loan.Interval > 0 {
		atMost = min(atMost, g.loan.Interval-g.waited)
	}
	if len(g.waiters) > 0 && g.maxWait > 0 {
		atMost = min(atMost, g.maxWait-(g.now-g.waiters[0].since))
	}
	return atMost
}

// Lapse moves the clock forward, and leaves the rules that fall due to the next
// [Gate.Sleep]. So other calls can come before them, as they can before a real timer.
func (g Gate) Lapse(d time.Duration) Gate {
	g.now += d
	if len(g.waiters) > 0 && g.loan.Interval > 0 {
		g.waited += d
	}
	return g
}

// Expire runs out a waiter's maximum wait, whatever the gate's clock says. It is
// for a caller that keeps the time itself. It does nothing to a call that is not
// in the queue, so a grant beats it and a drain ignores it (rule 7).
func (g Gate) Expire(id ID) (Gate, Outcome) { return g.dismiss(WaitTimeout, only(id)) }
