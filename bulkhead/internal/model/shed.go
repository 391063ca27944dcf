package model

import "math"

// rounds is how long a stage's queue has stood, under Config.Shedding. One ends
// each time that the stage has admitted its capacity.
type rounds struct{ ended, served int64 }

const (
	roundsInOrder = 10 // after this many, the newest go first
	roundsOfBurst = 64 // after this many, those who came before that are shed
)

func (s *State) sheds(at stage) bool { return s.rounds[at].ended >= roundsInOrder }

// newestTakesFirstPlace is false for a first waiter that gathers its units.
func (s *State) newestTakesFirstPlace(at stage, first *Call) bool {
	bounded := s.limit(at).MaxBypass != math.MaxInt || s.gathering(at).target != 0
	return s.sheds(at) && !s.starves(at, first) && (!bounded || !s.fits(at, 1) && s.passes[at].count == 0)
}

// countRound follows an admission, and sheds whoever is overdue if it ends a round.
func (s *State) countRound(at stage, weight int64) {
	if !s.Shedding {
		return
	}
	r, capacity := s.rounds[at], s.limit(at).Capacity
	if r.served = min(r.served, capacity) + weight; r.served < capacity {
		s.rounds[at] = r
		return
	}
	r = rounds{r.ended + 1, r.served - capacity}
	s.rounds[at] = r
	for _, c := range s.queue(at) {
		due := c.round + min(6, max(2, 48/capacity))
		if c.round < roundsInOrder {
			due = roundsOfBurst
		}
		if r.ended >= due && !s.starves(at, c) {
			s.fail(c, at, Shed)
		}
	}
}
