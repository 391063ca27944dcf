package control

import (
	"testing"
	"time"
)

func TestACutThatHelpsLeavesALimit(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	crowd := c.surge(40, r)
	c.expectLimit(r, 10, 10)
	c.relieve(crowd, r)
	c.expect(r, Tuning)
}

func TestTheCutIsDeeperForACrowdThatRunsPastItsDeadlines(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.setLimit(r.Group, 160, Demand)
	c.admitLike(Event{Weight: 1, Left: 4 * typical}, r, 80)
	c.surge(80, r)
	c.expectLimit(r, 40, 40)
	c.pass(3 * typical)
	c.expectLimit(r, 10, 10)
}

func TestTheCutSparesCallsFromLongBeforeTheTrouble(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 20)[0]
	r.norm.longest = time.Minute // so that they still count
	c.setLimit(r.Group, 48, Demand)
	c.begin(r, 8)
	for range 10 {
		c.round(20, typical, Succeeded, r)
	}
	c.surge(40, r)
	c.expectLimit(r, 8+10, 8+10)
}

func TestACrowdIsNoLoadIfScoutsBesideItAreOnTime(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	r.norm.longest = time.Minute
	c.surge(40, r)
	for i := 0; i < 10 && r.Group.state == Testing; i++ {
		c.round(r.Group.passes, typical, Succeeded, r)
		c.pass(longestPause)
	}
	c.expect(r, Open)
	if r.counted.calls != 0 {
		t.Errorf("%d calls still count", r.counted.calls)
	}
}

func TestACrowdIsNoLoadIfCallsRecoverWhileItStays(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.surge(40, r)
	r.inTest.slowness.add(0)
	r.inTest.lateness = -decided
	c.pass(longestPause)
	c.expect(r, Open)
}

func TestACutThatDoesNotHelpGoesDeeperAndThenClimbsBack(t *testing.T) {
	c := newRig(t)
	routes := c.calm(2, 4)
	r := routes[0]
	c.finish(Succeeded, c.surge(40, routes...))
	c.round(5, 6*typical, Succeeded, routes...)
	c.pass(longestPause)
	c.expect(r, Testing)
	c.expectLimit(r, 5, 5)

	c.round(5, 6*typical, Succeeded, routes...)
	c.pass(longestPause)
	c.expect(r, Tuning)
}

func TestSlownessThatNoSurgeExplainsBecomesTheNorm(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 20)[0]
	c.finish(Succeeded, c.surge(20, r))
	c.round(5, 6*typical, Succeeded, r)
	c.pass(longestPause)
	c.expect(r, Open)
	if r.Typical() < 5*typical {
		t.Errorf("a typical call takes %v", r.Typical())
	}
}

// outage has the usual calls of a calm route time out, until the limit is 1.
func (c *rig) outage(r *Route, calls int) {
	crowd := c.surge(calls, r)
	c.finish(TimedOut, crowd)
	for r.Group.Limit() > 1 {
		c.round(4, 2*typical, TimedOut, r)
		c.pass(longestPause)
	}
}

func TestTimeoutsAfterALongWaitDeepenACutOnlyIfTheyHadTimeToSpare(t *testing.T) {
	for took, limit := range map[time.Duration]int64{2 * typical: 10, 3 * typical: 3} {
		c := newRig(t)
		r := c.calm(1, 4)[0]
		c.finish(Unrelated, c.surge(40, r))
		ids := c.admitLike(Event{Weight: 1, Wait: typical}, r, 4)
		c.pass(took)
		c.finish(TimedOut, ids)
		c.pass(longestPause)
		c.expectLimit(r, limit, limit)
	}
}

func TestACutGoesDeeperIfMostCallsAreStillRefusedButNotIfTheyTimeOut(t *testing.T) {
	for result, state := range map[Kind]State{Failed: Testing, TimedOut: Tuning} {
		c := newRig(t)
		r := c.calm(1, 4)[0]
		crowd := c.surge(40, r)
		c.finish(Succeeded, crowd[:8])
		c.finish(Failed, crowd[8:])
		ids := c.begin(r, 10)
		c.pass(typical)
		c.finish(Succeeded, ids[:1])
		c.finish(result, ids[1:])
		c.pass(longestPause)
		c.expect(r, state)
	}
}

func TestOneSuccessEndsAnOutageAndMakesRoomForTheWaiters(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 20)[0]
	c.outage(r, 20)
	c.queue(r, 100)
	c.round(1, typical, Succeeded, r)
	c.Review(c.NextReview())
	c.expect(r, Open)
	c.expectLimit(r, 100, 160)
}

func TestOneSuccessDoesNotShowThatACutHasCuredANewRoute(t *testing.T) {
	c := newRig(t)
	r := c.AddRoute()
	c.queue(r, 1)
	for range 20 {
		c.round(int(r.Group.Limit()), typical, TimedOut, r)
	}
	c.expectLimit(r, 1, 1)
	c.pass(longestPause)
	for range 3 {
		c.expect(r, Testing)
		c.round(1, ms, Succeeded, r)
		c.pass(longestPause)
	}
	c.round(2, ms, Succeeded, r)
	c.pass(longestPause)
	c.expect(r, Open)
}

func TestATestEndsIfItsCutHoldsNobodyUp(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	crowd := c.begin(r, 16)
	c.pass(2 * typical)
	c.expect(r, Testing)
	c.finish(Succeeded, crowd)
	c.pass(time.Second)
	c.expect(r, Open)
}

func TestATestEndsIfWaitersGiveUpSoonerThanACallWouldEnd(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.surge(40, r)
	r.norm.usual = time.Minute
	c.expire(r, 3, 5*time.Second)
	c.pass(longestPause)
	c.expect(r, Open)
}

func TestALimitOnUnlikeCallsGoesOnceItCostsAnswers(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	r.norm.spread = 2
	c.surge(40, r)
	c.expire(r, 2, time.Second)
	c.pass(longestPause)
	c.expect(r, Open)
}

func TestALimitUnderWhichMostCallsFailGoes(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.limit(r)
	r.norm.succeeding.value = 0.1
	c.pass(longestPause)
	c.expect(r, Tuning) // those may be the failures that it was set to stop
	c.round(manyCalls, typical, Failed, r)
	c.pass(longestPause)
	c.expect(r, Open)
}

func TestALimitThatHasStoppedTheFailuresOutlastsAProbeThatBringsThemBack(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.limit(r)
	r.norm.succeeding.value = 0.1
	c.round(16, typical, Succeeded, r)
	c.round(manyCalls, typical, Failed, r)
	c.pass(longestPause)
	c.expect(r, Tuning)
}

func TestALimitGoesOnceItsCallsSayNothingOfLoad(t *testing.T) {
	for _, state := range []State{Testing, Tuning} {
		c := newRig(t)
		r := c.calm(1, 4)[0]
		if state == Testing {
			c.finish(Unrelated, c.surge(200, r)) // which ran under no limit
		} else {
			c.limit(r)
		}
		for range 10 {
			c.expect(r, state)
			c.round(10, 10*ms, Unrelated, r)
		}
		c.pass(longestPause)
		c.expect(r, Open)
	}
}

func TestARecoveryThatMayBeChanceLeavesNoLimit(t *testing.T) {
	for name, doubt := range map[string]func(*Route){
		"it had no more callers than usual":       func(r *Route) { r.blamed, r.surged, r.usualRate = false, 0, 1 },
		"it had fewer calls in flight than usual": func(r *Route) { r.ease = 100 },
		"its calls are slow, and it is new":       func(r *Route) { r.healthy = 0 },
	} {
		t.Run(name, func(t *testing.T) {
			c := newRig(t)
			r := c.calm(1, 4)[0]
			crowd := c.surge(40, r)
			doubt(r)
			c.relieve(crowd, r)
			c.expect(r, Open)
			if !r.Group.brake.reopened {
				t.Error("a relapse would not count against it")
			}
		})
	}
}

func TestANormThatWasLearnedUnderOverloadIsReplaced(t *testing.T) {
	c := newRig(t)
	r := c.AddRoute()
	for range 8 {
		c.round(4, 40*ms, Succeeded, r)
	}
	c.limit(r)
	c.round(4, 10*ms, Succeeded, r)
	if r.Typical() > 11*ms {
		t.Errorf("calls take 10 ms under the limit, but %v is taken for typical", r.Typical())
	}
}
