package control

import "testing"

// On a machine with no processor to spare, a caller that a gate has let in can take long to
// wake. Until then the controller has it down as a waiter. The simulator never shows that.

func TestTheBrakeDoesNotGiveWayToCallersThatItHasLetIn(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.queue(r, 4)
	c.round(4, typical, Succeeded, r)
	c.expectLimit(r, 16, 16)
}

func TestAStretchWaitsForTheCallersThatItHasLetIn(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.limit(r)
	from := r.Group.Limit()
	c.startStretch(r.Group)
	c.pass(longestWaking - typical)
	c.expectLimit(r, 2*from, 2*from)
	c.pass(2 * typical)
	c.expectLimit(r, 4*from, 4*from)
}

func TestLateCallsEndAStretchWhileOthersHaveYetToWake(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.limit(r)
	from := r.Group.Limit()
	c.startStretch(r.Group)
	for range 4 {
		c.round(4, 2*typical, Succeeded, r) // too few to fill the limit
	}
	c.expect(r, Tuning)
	c.expectLimit(r, from, from)
}

func TestCallersThatWakeAfterACutSayNothingOfIt(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	crowd := c.surge(40, r)
	r.Group.passes = 0
	stragglers := c.admitLike(Event{Weight: 1, Wait: 2 * typical}, r, 20)
	c.pass(3 * typical)
	c.finish(Succeeded, append(crowd, stragglers...))
	c.pass(longestPause)
	c.expect(r, Testing)
}
