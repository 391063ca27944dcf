package model

import "time"

// A gathering is how far a gate has got with saving units for a heavy waiter (rule 21).
type gathering struct {
	passes   int // since the queue was last empty, up to 16
	failures int // windows in a row that ended with no grant

	rested bool          // the next pass opens a window
	timed  bool          // a rest or a window is under way
	until  time.Duration // and then ends
	target claim         // whom an open window is for

	// These tell of the passes since the last rest began.
	newcomers bool
	units     uint64 // of the rest alone
}

func (s gathering) window() time.Duration { return time.Millisecond << min(s.failures, 31) }

func (s gathering) holdsBack() bool { return s.target != claim{} }

// passed follows the admission of c ahead of the first waiter.
func (s gathering) passed(c claim, waited bool, first claim, now time.Duration) gathering {
	s.passes, s.newcomers = min(16, s.passes+1), s.newcomers || !waited
	switch {
	case s.rested:
		s.rested, s.timed, s.until, s.target = false, true, now+s.window(), first
	case s.timed:
		s.units = min(s.units+uint64(c.weight), 1<<63-1)
	case s.passes == 16:
		s.timed, s.until, s.newcomers, s.units = true, now+15*s.window(), false, 0
	}
	return s
}

func (s gathering) timeIsUp() gathering {
	if s.holdsBack() {
		return s.givenUp()
	}
	s.rested, s.timed = true, false
	return s
}

func (s gathering) givenUp() gathering { return gathering{passes: 16, failures: s.failures + 1} }

func (s gathering) succeeded(capacity int64) gathering {
	if s.newcomers || s.failures > 0 && s.units/64 >= uint64(capacity) {
		return gathering{passes: 16}
	}
	s.rested, s.timed, s.target = true, false, claim{}
	return s
}

// starves reports whether w has to be served in the end, and so is never shed.
func (g Gate) starves(w claim) bool {
	return g.gathers && g.hasFirst() && (w == g.first && g.passed > 0 || w == g.gathering.target)
}
