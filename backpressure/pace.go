package backpressure

import "time"

// A pace tells when a refill is due: after each interval of time during which
// some producer waits. The gate's mutex guards it.
type pace struct {
	interval time.Duration
	beat     func() // called by the timer, without the mutex

	mode  mode
	left  time.Duration // to the next refill, while paused
	due   time.Time     // the next refill, in the other modes; while silent it may have passed
	timer *time.Timer   // runs exactly while beating
}

type mode int

const (
	// While paused, time does not count. If the interval started afresh instead, a
	// producer that waits all the time, but never for long, would get no refill.
	paused  mode = iota
	silent       // time counts, but a refill could add nothing, so none is made
	beating      // time counts, and the timer runs
)

func (p *pace) set(next mode) {
	if next == p.mode {
		return
	}
	switch p.mode {
	case beating:
		p.timer.Stop()
		p.left = max(0, time.Until(p.due))
	case silent:
		if p.left = time.Until(p.due); p.left <= 0 {
			p.left = p.interval + p.left%p.interval
		}
	}
	p.mode = next
	p.schedule(p.left)
}

// schedule makes the next refill due after d.
func (p *pace) schedule(d time.Duration) {
	p.due = time.Now().Add(d)
	switch {
	case p.mode != beating:
	case p.timer == nil:
		p.timer = time.AfterFunc(d, p.beat)
	default:
		p.timer.Reset(d)
	}
}

// isDue tells a beat from a stale one. While a beat waits for the mutex, the timer
// may be stopped, or stopped and started again for a producer that has just come.
func (p *pace) isDue() bool { return p.mode == beating && !time.Now().Before(p.due) }
