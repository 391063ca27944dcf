package model

import (
	"math"
	"slices"
	"time"
)

// A gathering is how far a stage has got with saving units for a heavy waiter, under
// Config.Gathering.
type gathering struct {
	passes, doublings, stalls int
	left                      int64 // held as the last window ran out

	rested bool          // the next pass opens a window
	until  time.Duration // when the rest, the window or the half of it under way ends; 0 for none
	last   time.Duration // the same, while rested
	target int           // the ticket of the waiter that a window is open for, or 0
	half   int           // 1 or 2, of a window that can stall
	held   int64         // as the second half began

	newcomers bool  // some have passed since the last rest began
	units     int64 // that passed during that rest
	successes int   // since then
}

func (g gathering) window() time.Duration { return time.Millisecond << min(g.doublings, 31) }

// gathering gives up on a target that has left the queue.
func (s *State) gathering(at stage) gathering {
	g := s.gatherings[at]
	if g.target != 0 && !slices.ContainsFunc(s.queue(at), func(c *Call) bool { return c.ticket == g.target }) {
		return g.closed()
	}
	return g
}

func (g gathering) passed(weight int64, waited bool, first int, now time.Duration) gathering {
	window := g.window()
	g.passes, g.newcomers = g.passes+1, g.newcomers || !waited
	switch {
	case g.rested && g.doublings >= 8 && 2*(now-g.last) < window:
		g.rested, g.until, g.target, g.half = false, now+window/2, first, 1
	case g.rested:
		g.rested, g.until, g.target = false, now+window, first
	case g.until != 0:
		g.units += weight
	case g.passes >= 16:
		g.until, g.newcomers, g.units, g.successes = now+15*window, false, 0, 0
	}
	return g
}

func (g gathering) closed() gathering {
	return gathering{passes: g.passes, doublings: g.doublings, stalls: g.stalls, left: g.left}
}

func (g gathering) succeeded(capacity int64) gathering {
	if g.newcomers || g.doublings > 0 && g.units >= 64*capacity {
		return gathering{passes: g.passes}
	}
	if g.stalls, g.successes = 0, g.successes+1; g.successes == 32 {
		return g.closed()
	}
	g.rested, g.last, g.until, g.target, g.half = true, g.until, 0, 0, 0
	return g
}

// ranOut follows the end of the rest, the window or its half.
func (g gathering) ranOut(held int64) gathering {
	switch {
	case g.target == 0:
		g.rested, g.last, g.until = true, g.until, 0
		return g
	case g.half == 1:
		g.half, g.held, g.until = 2, held, g.until+g.window()/2
		return g
	case g.half == 0 || held < g.held || held != g.left:
		g.doublings, g.stalls, g.left = g.doublings+1, 0, held
	default:
		g.stalls++
		for doubleAt := 4; doubleAt <= g.stalls; doubleAt *= 4 {
			if doubleAt == g.stalls {
				g.doublings++
			}
		}
	}
	return g.closed()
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
		if g := s.gathering(at); g.until == s.now {
			s.gatherings[at] = g.ranOut(s.active(at))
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
