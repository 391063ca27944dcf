package protocol

import "time"

const (
	writeEvery = 350 * time.Millisecond // with the burst, under 4 a second over any 5 s
	writeBurst = 5
	// hurryFor is how long writes are free after a member comes or goes, or the limit changes.
	hurryFor = 100 * time.Millisecond
	// stepEvery is the least time between the steps towards one target.
	stepEvery = 100 * time.Millisecond
)

// An urgency is how many writes the budget must hold for one to be made, so that
// the less urgent leave room for the more.
type urgency int

const (
	awaited    urgency = 1          // callers wait for it, here or elsewhere
	step       urgency = 2          // the same, but it goes only part of the way to the target
	reversible urgency = 3          // it gives up units that may take two more writes to get back
	spare      urgency = writeBurst // it moves units that nobody has asked for
)

// A pace is the member's budget of writes, as a token bucket.
type pace struct {
	full   time.Duration // when the bucket is full again
	hurry  time.Duration // until when writes are free
	last   time.Duration // when the last write was made
	onPlan time.Duration // when there was last nothing to write
}

func (p *pace) allows(now time.Duration, u urgency) bool {
	if u == step && now < p.last+stepEvery {
		return false
	}
	return now < p.hurry || p.full-now <= time.Duration(writeBurst-u)*writeEvery
}

// settling reports whether to let the plan settle before following it. When demand
// moves, members say so within a tick or two of each other, and the plans in between
// would use up the budget. Only a few members with all of theirs can afford that.
func (p *pace) settling(now time.Duration, members int) bool {
	return (members > 4 || !p.allows(now, spare)) && now < p.onPlan+2*Tick
}

func (p *pace) spend(now time.Duration) {
	if p.last = now; now >= p.hurry {
		p.full = max(p.full, now) + writeEvery
	}
}
