package model

// A gate with Config.Shedding tells time in rounds. One ends each time that it
// has admitted its capacity while callers wait, which is about once a hold
// (rule 18).
const (
	roundsInOrder = 10 // after this many, the newest go first
	roundsOfBurst = 64 // after this many, those who came while it served in order are shed
)

func (g Gate) sheds() bool { return g.rounds >= roundsInOrder }

// count adds an admission to the round.
func (g Gate) count(weight int64) (_ Gate, roundEnded bool) {
	if !g.shedding {
		return g, false
	}
	left := max(0, g.capacity-g.served)
	if weight < left {
		g.served += weight
		return g, false
	}
	g.served = weight - left
	g.rounds++
	return g, true
}

// discountLoner starts the rounds afresh if the only waiter is one that is never shed.
func (g Gate) discountLoner() Gate {
	if len(g.waiters) != 1 || !g.starves(g.waiters[0]) {
		return g
	}
	g.first.round, g.rounds, g.served = 0, 0, 0
	if g.waiters = []claim{g.first}; g.gathering.holdsBack() {
		g.gathering.target = g.first
	}
	return g
}

// stale reports whether a waiter is shed, now that a round has ended.
func (g Gate) stale(w claim) bool {
	if g.starves(w) {
		return false
	}
	if w.round < roundsInOrder {
		return g.rounds >= roundsOfBurst
	}
	return g.rounds-w.round >= min(6, max(2, 48/g.capacity))
}
