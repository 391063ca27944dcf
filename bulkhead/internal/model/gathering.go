package model

import (
	"math"
	"slices"
	"time"
)

// A gathering is how far a stage has got with saving units for a heavy waiter, under
// Config.Gathering.
type gathering struct {
	passes, failures int
	rested           bool          // the next pass opens a window
	until            time.Duration // when the rest or the window under way ends; 0 for neither
	target           int           // the ticket of the waiter that a window is open for, or 0

	newcomers bool  // some have passed since the last rest began
	units     int64 // that passed during that rest
}

// gathering gives up on a target that has left the queue.
func (s *State) gathering(at stage) gathering {
	g := s.gatherings[at]
	if g.target != 0 && !slices.ContainsFunc(s.queue(at), func(c *Call) bool { return c.ticket == g.target }) {
		return g.givenUp()
	}
	return g
}

func (g gathering) passed(weight int64, waited bool, first int, now time.Duration) gathering {
	window := time.Millisecond << min(g.failures, 31)
	g.passes, g.newcomers = g.passes+1, g.newcomers || !waited
	switch {
	case g.rested:
		g.rested, g.until, g.target = false, now+window, first
	case g.until != 0:
		g.units += weight
	case g.passes >= 16:
		g.until, g.newcomers, g.units = now+15*window, false, 0
	}
	return g
}

func (g gathering) givenUp() gathering { return gathering{passes: g.passes, failures: g.failures + 1} }

func (g gathering) succeeded(capacity int64) gathering {
	if g.newcomers || g.failures > 0 && g.units >= 64*capacity {
		return gathering{passes: g.passes}
	}
	g.rested, g.until, g.target = true, 0, 0
	return g
}

func (s *State) nextGathering() time.Duration {
	next := time.Duration(math.MaxInt64)
	for at := range s.gatherings {
		if until := s.gathering(at).until; until != 0 {
			next = min(next, until)
		}
	}
	return next
}

// endGatherings ends the rests and the windows that are due.
func (s *State) endGatherings() {
	for at := range s.gatherings {
		switch g := s.gathering(at); {
		case g.until != s.now:
		case g.target != 0:
			s.gatherings[at] = g.givenUp()
		default:
			g.rested, g.until = true, 0
			s.gatherings[at] = g
		}
	}
}

// HoldsBack reports whether units gather for a waiter at any stage.
func (s State) HoldsBack() bool {
	for at := range s.gatherings {
		if s.gathering(at).target != 0 {
			return true
		}
	}
	return false
}

// starves reports whether c has to be served in the end, and so is never shed.
func (s *State) starves(at stage, c *Call) bool {
	p := s.passes[at]
	return s.Gathering && (c.ticket == p.first && p.count > 0 || c.ticket == s.gatherings[at].target)
}
