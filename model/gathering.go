package model

import "time"

// A gathering is how far a gate has got with saving units for a heavy waiter (rule 21).
type gathering struct {
	passes    int // since the queue was last empty, up to 16
	doublings int
	stalls    int   // windows in a row that stalled
	left      int64 // held as the last window ran out

	rested bool          // the next pass opens a window
	timed  bool          // a rest or a window is under way
	until  time.Duration // when that ends, or the last one did or would have
	target claim         // whom an open window is for

	// A window that can stall is timed in two halves.
	half int   // 1 or 2, and otherwise 0
	held int64 // as the second began

	// These tell of the time since the last rest began.
	newcomers bool   // some have passed
	units     uint64 // that passed in the rest alone
	successes int
}

func (s gathering) window() time.Duration { return time.Millisecond << min(s.doublings, 31) }

func (s gathering) holdsBack() bool { return s.target != claim{} }

// passed follows the admission of c ahead of the first waiter.
func (s gathering) passed(c claim, waited bool, first claim, now time.Duration) gathering {
	s.passes, s.newcomers = min(16, s.passes+1), s.newcomers || !waited
	switch {
	case s.rested && s.window() >= 256*time.Millisecond && now < s.until+s.window()/2:
		s.rested, s.timed, s.until, s.target, s.half = false, true, now+s.window()/2, first, 1
	case s.rested:
		s.rested, s.timed, s.until, s.target = false, true, now+s.window(), first
	case s.timed:
		s.units = min(s.units+uint64(c.weight), 1<<63-1)
	case s.passes == 16:
		s.timed, s.until, s.newcomers, s.units, s.successes = true, now+15*s.window(), false, 0, 0
	}
	return s
}

func (s gathering) timeIsUp(held int64) gathering {
	switch {
	case !s.holdsBack():
		s.rested, s.timed = true, false
		return s
	case s.half == 1:
		s.half, s.held, s.until = 2, held, s.until+s.window()/2
		return s
	case s.half == 2 && held >= s.held && held == s.left:
		if s.stalls++; isPowerOfFour(s.stalls) {
			s.doublings++
		}
	default:
		s.doublings, s.stalls, s.left = s.doublings+1, 0, held
	}
	return s.closed()
}

// isPowerOfFour leaves out 1.
func isPowerOfFour(n int) bool { return n == 4 || n > 4 && n%4 == 0 && isPowerOfFour(n/4) }

func (s gathering) closed() gathering {
	return gathering{passes: 16, doublings: s.doublings, stalls: s.stalls, left: s.left}
}

func (s gathering) succeeded(capacity int64) gathering {
	s.stalls, s.successes = 0, s.successes+1
	switch {
	case s.newcomers || s.doublings > 0 && s.units/64 >= uint64(capacity):
		return gathering{passes: 16}
	case s.successes == 32:
		return s.closed()
	}
	s.rested, s.timed, s.target, s.half, s.held = true, false, claim{}, 0, 0
	return s
}

// starves reports whether w has to be served in the end, and so is never shed.
func (g Gate) starves(w claim) bool {
	return g.gathers && g.hasFirst() && (w == g.first && g.passed > 0 || w == g.gathering.target)
}
