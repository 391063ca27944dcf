package control

import (
	"testing"
	"time"

	"github.com/permitgate/permitgate/adaptive/internal/knee"
)

func TestALimitThatLetsNobodyInIsTested(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.limit(r)
	r.norm.onTime.calls = 0 // so that no lateness does it
	c.begin(r, 10)
	c.pass(2 * time.Second)
	c.expect(r, Testing)
}

func TestTheNormOfANewRouteFollowsItsCallsWhileNoOtherIsLimited(t *testing.T) {
	c := newRig(t)
	r := c.AddRoute()
	for range 8 {
		c.round(4, 20*ms, Succeeded, r)
	}
	c.limit(r)
	c.round(firstSuccesses, 20*ms, Succeeded, r)
	for range 4 {
		c.round(8, 40*ms, Succeeded, r)
	}
	if r.Typical() < 30*ms {
		t.Errorf("calls have taken 40 ms, but %v is taken for typical", r.Typical())
	}
}

func TestRoutesShareALimitAsTheyDidWhenAllWasWell(t *testing.T) {
	c := newRig(t)
	small, large := c.AddRoute(), c.AddRoute()
	for range 200 {
		c.round(2, typical, Succeeded, small, large, large, large, large)
	}
	if ratio := large.Share() / small.Share(); ratio < 3 || ratio > 4 {
		t.Errorf("a route with four times the load has %.1f times the share", ratio)
	}
}

func TestTheWaitersOfALongQueueAreStaleOnceItHasTurnedShort(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.limit(r)
	if c.queue(r, 100); r.Places() != 0 || r.Group.HasStaleWaiters() {
		t.Fatal("the queue is short before any waiter has run out of time")
	}
	c.expire(r, 4, time.Second)
	if c.pass(longestPause); r.Places() != 5 || !r.Group.HasStaleWaiters() {
		t.Errorf("the queue has %d places; that it has stale waiters is %v", r.Places(), r.Group.HasStaleWaiters())
	}
}

func TestALimitDoublesWhileItsWaitersMeetNoKnee(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.limit(r)
	r.Group.stretchGap, r.Group.queue.began = 0, c.now
	c.pass(longestPause)
	c.expect(r, Tuning) // a queue of a moment is no reason
	r.Group.queue.began -= time.Second
	for range 8 {
		c.round(int(r.Group.Limit()), typical, Succeeded, r)
	}
	c.expect(r, Stretching)
	c.expectLimit(r, 80, 1000)
}

// stretchOver runs a stretch of the first route's group, which slows only the routes that are named.
func (c *rig) stretchOver(all []*Route, slowed ...*Route) {
	c.startStretch(all[0].Group)
	for c.stretch.group != nil {
		slow := map[*Route][]int64{}
		for _, r := range slowed {
			slow[r] = c.begin(r, 60)
		}
		var quick []int64
		for _, r := range all {
			if slow[r] == nil {
				quick = append(quick, c.begin(r, 60)...)
			}
		}
		c.pass(typical)
		c.finish(Succeeded, quick)
		c.pass(typical)
		for _, r := range slowed {
			c.finish(Succeeded, slow[r])
		}
	}
}

func TestARouteThatAStretchDoesNotSlowLeavesItsGroup(t *testing.T) {
	c := newRig(t)
	routes := c.calm(2, 4)
	c.limit(routes...)
	c.expectTogether(routes[0], routes[1], true)
	c.stretchOver(routes, routes[0])
	c.expectTogether(routes[0], routes[1], false)
}

// apart returns two routes that are tuning in groups of their own.
func (c *rig) apart() []*Route {
	routes := c.calm(2, 4)
	c.limit(routes[0])
	c.limit(routes[1])
	c.expectTogether(routes[0], routes[1], false)
	return routes
}

func TestAGroupThatAnothersStretchSlowsJoinsIt(t *testing.T) {
	c := newRig(t)
	routes := c.apart()
	c.stretchOver(routes, routes...)
	c.expectTogether(routes[0], routes[1], true)
}

// Otherwise each stretch would take the other limits a step down.
func TestAStretchTakesBackAProbeThatItInterrupts(t *testing.T) {
	c := newRig(t)
	routes := c.apart()
	other := routes[1].Group
	other.tuning.finder = knee.New(1, 100, 10, 1, false)
	for other.tuning.finder.Move != knee.Probed {
		other.tuning.finder.Observe(knee.Sample{Took: typical, Cost: 1, Weight: 1, Active: 10, Full: true})
	}
	c.followFinder(other)
	c.expectLimit(routes[1], 5, 5)
	c.stretchOver(routes, routes[0])
	c.expectLimit(routes[1], 10, 10)
}

func TestAStretchGoesOnWhenTheGatesAreReplaced(t *testing.T) {
	c := newRig(t)
	r := c.calm(1, 4)[0]
	c.limit(r)
	c.startStretch(r.Group)
	c.Regroup()
	c.pass(longestPause)
	c.expect(r, Stretching)
}
