package control

import (
	"testing"
	"time"
)

func TestANewRouteHasALowerBrakeWhileOtherNewOnesAreBusy(t *testing.T) {
	c := newRig(t)
	first := c.AddRoute()
	c.begin(first, 8)
	c.expectLimit(first, 16, 16)
	c.expectLimit(c.AddRoute(), 4, 4)
}

func TestABrakeThatDoubtKeepsShutLeadsToATest(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 1)[0]
	c.begin(r, 5) // too few to ring the alarm
	c.pass(2 * typical)
	c.queue(r, 1)
	c.pass(time.Second)
	c.expect(r, Testing)
}

func TestTheBrakeGivesWayToCallersThatMayNotWait(t *testing.T) {
	for _, fate := range []Kind{Refused, Expired} {
		c := newRig(t)
		r := c.AddRoute()
		c.begin(r, 16) // streams
		for range 20 {
			c.pass(3 * longestPause / 4) // so that no regular review finds a waiter
			c.Record(&Event{Kind: Queued, At: c.now, Route: r, Gate: r.Group, Weight: 1})
			c.Review(c.now)
			c.Record(&Event{Kind: Dequeued, At: c.now, Route: r, Gate: r.Group, Weight: 1})
			c.Record(&Event{Kind: fate, At: c.now, Route: r, Gate: r.Group, Weight: 1})
		}
		c.expectLimit(r, 25, 31)
	}
}

func TestANewNormIsNotThatOfTheQuickestCalls(t *testing.T) {
	c := newRig(t)
	r := c.AddRoute()
	for _, id := range c.begin(r, pioneers)[:pioneers/2] {
		c.pass(typical)
		c.finish(Succeeded, []int64{id})
	}
	if median := pioneers / 2 * typical; r.Typical() < median-ms {
		t.Errorf("half of the first calls took over %v, but %v is taken for typical", median, r.Typical())
	}
}

func TestALateCallIsEvidenceBeforeTheShareOnTimeIsKnown(t *testing.T) {
	if n := newNorm(); n.lateOdds(false) < 0.5 || n.lateOdds(true) > -1 {
		t.Errorf("a late call counts for %v, and one on time for %v", n.lateOdds(false), n.lateOdds(true))
	}
}

func TestALateCallIsLittleEvidenceWhereMostCallsFail(t *testing.T) {
	n := newNorm()
	n.doubt() // which takes half of the calls to be on time
	if n.succeeding.value = 0.1; n.lateOdds(false) > 0.1 {
		t.Errorf("a late call counts for %v", n.lateOdds(false))
	}
}

func TestOnlyARouteAtEaseHasItsQuickCallsSampled(t *testing.T) {
	for _, want := range []struct {
		took                   time.Duration
		inFlight, soFar, oneIn int
	}{
		{ms, 0, 1, 1}, {100 * time.Microsecond, 0, 1, 8}, {time.Microsecond, 0, 1, 64},
		{time.Microsecond, 8, 1, 64}, {time.Microsecond, 9, 1, 1}, {time.Microsecond, 2, 64, 1},
	} {
		c := newRig(t)
		r := c.AddRoute()
		for range recentCalls {
			c.round(1, want.took, Succeeded, r)
		}
		c.begin(r, want.inFlight)
		if got := r.WatchOneIn(want.soFar); got != want.oneIn {
			t.Errorf("%+v: got one in %d", want, got)
		}
	}
}
