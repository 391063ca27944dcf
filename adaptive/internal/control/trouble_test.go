package control

import (
	"testing"
	"time"
)

func TestLateCallsThatPileUpAreCutBeforeAnybodyWaits(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.begin(r, 16)
	c.pass(2 * typical)
	c.expect(r, Testing)
}

func TestANewRouteHasNoUsualLoadToExcuseItsLateCallsOnceNoneSucceeds(t *testing.T) {
	c := newRig(t)
	r := c.AddRoute()
	for range 4 {
		c.round(30, typical, Succeeded, r)
	}
	c.begin(r, 30)
	c.pass(2 * typical)
	c.expect(r, Open) // they may only be slow
	c.pass(typical)
	c.expect(r, Testing)
}

func TestQuickRefusalsOfTheUsualCallersAreNoTrouble(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 10)[0]
	c.begin(r, 2) // so that there is something to cut
	for range 8 {
		c.round(8, ms, Failed, r)
		c.pass(typical)
	}
	if c.expect(r, Open); r.failing.evidence > 0 {
		t.Errorf("they are evidence of %v", r.failing.evidence)
	}
}

func TestATimeoutAmongCallsOnTimeIsNoEvidenceOfFailure(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.round(1, 3*typical, TimedOut, r)
	if r.failing.evidence > 0 {
		t.Errorf("it is evidence of %v", r.failing.evidence)
	}
}

func TestFailuresOfUnlikeCallsCountOnlyIfCallsAreLateToo(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.begin(r, 2)
	r.failing = alarm{evidence: convincing}
	if !c.isFailing(r) {
		t.Fatal("a route of like calls is not failing")
	}
	if r.norm.spread = 2; c.isFailing(r) {
		t.Error("a route of unlike calls is failing")
	}
}

func TestACancellationIsATimeoutWhileWaitersRunOutOfTime(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.limit(r)
	c.expire(r, 8, time.Second)
	c.pass(longestPause)
	c.round(1, typical, Cancelled, r)
	if r.failing.ill != 1 {
		t.Errorf("%v calls have failed, want 1", r.failing.ill)
	}
}

func TestRoutesThatSurgeTogetherShareALimitUnlessTheirWeightsDiffer(t *testing.T) {
	c := newRig(t)
	routes := c.calm(3, 4)
	routes[2].weight = 100
	c.surge(40, routes...)
	c.expectTogether(routes[0], routes[1], true)
	c.expectTogether(routes[0], routes[2], false)
}

func TestARouteWithItsUsualCallersIsTestedAlone(t *testing.T) {
	c := newRig(t)
	routes := c.calm(2, 12)
	c.surge(80, routes[0])
	c.surge(12, routes[1])
	c.expectTogether(routes[0], routes[1], false)

	// A surge that shows only now still tells of one cause.
	c.begin(routes[1], 100)
	c.pass(typical)
	c.expectTogether(routes[0], routes[1], true)
}

func TestARareRouteJoinsATestBeforeItIsSureOfItsOwnTrouble(t *testing.T) {
	c := newRig(t)
	routes := c.calm(2, 4)
	busy, rare := routes[0], routes[1]
	c.surge(40, busy)
	c.begin(rare, 6)
	for range 40 {
		c.Record(&Event{Kind: Refused, At: c.now, Route: rare, Gate: rare.Group, Weight: 1})
	}
	c.pass(2 * typical)
	c.expectTogether(busy, rare, true)
}

func TestARouteThatWasLetOutOfATestDoesNotJoinItAgain(t *testing.T) {
	c := newRig(t)
	routes := c.calm(2, 4)
	c.surge(40, routes...)
	c.acquitCrowd(routes[1])
	c.surge(40, routes[1])
	c.expectTogether(routes[0], routes[1], false)
}

func TestANewRouteWithWaitersJoinsTheTestOfAnotherNewOne(t *testing.T) {
	c := newRig(t)
	first, second := c.AddRoute(), c.AddRoute()
	for range 8 {
		c.round(4, typical, Succeeded, first)
	}
	crowd := c.surge(40, first)
	c.finish(Succeeded, crowd[:4])
	c.round(1, typical, Succeeded, second)
	c.queue(second, 1)
	c.pass(longestPause)
	c.expectTogether(first, second, true)
}
