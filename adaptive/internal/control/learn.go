package control

import "math"

// judge takes a call that is known to be on time or late.
func (c *Controller) judge(r *Route, k *call, onTime bool) {
	g := r.Group
	if onTime {
		r.lastOnTime = k.admitted
	}
	switch {
	case k.admitted < r.joined:
		// It ran under another limit, for which it has been answered.
	case g.state == Testing:
		r.inTest.lateness += r.norm.lateOdds(onTime) * count(!k.scout)
		if !k.scout {
			r.inTest.prompt.add(count(onTime && k.took <= r.norm.due()))
		}
	case g.state == Tuning && k.result == Failed && k.took <= g.allowance(r):
		// The finder weighs it.
	case r.norm.onTime.calls >= firstJudged:
		r.late.add(k.admitted, onTime, r.norm.lateOdds(onTime))
	}
	if g.state == Open && k.admitted >= r.joined {
		if !r.isSuspect() || g.queue.waiting.calls == 0 && !c.rehearsing {
			r.norm.onTime.learn(&r.norm, c.now, onTime)
		}
		if k.admitted >= g.brake.raised {
			g.brake.judged++
		}
	}
}

// learn takes a call that has just ended, and still counts if it did.
func (c *Controller) learn(r *Route, k *call) {
	g, succeeded, current := r.Group, k.result == Succeeded, k.admitted >= r.joined
	if k.pioneer {
		r.norm.endPioneer(k.took)
	}
	if r.resultless++; k.result != Unrelated {
		r.resultless = 0
	}
	if k.waited > 0 {
		k.gate.queue.noteOutcome(k.result == spoiled && k.waited > r.norm.typical()/4)
	}
	if succeeded {
		r.logLatest += (math.Log(float64(k.took)) - r.logLatest) / min(r.norm.successes+1, 8)
		r.newestSuccess = max(r.newestSuccess, k.admitted)
		if (current || g.state == Open) && (g.state != Testing || !r.norm.known()) {
			unhurried := g.state == Open && !r.isSuspect() && g.queue.waiting.calls == 0
			r.norm.learnDuration(c.now, k.took, k.pioneer || unhurried || c.tunesAlone(g))
		}
		r.norm.learnLongest(c.now, k.took)
	}
	if succeeded || !k.overran {
		c.learnFate(r, k, k.result)
	}
	switch {
	case !k.counted:
	case g.state == Tuning:
		c.sample(g, r, k)
	case g.state == Testing && !current && k.result != Unrelated:
		// The older calls of the crowd are the long ones, and would overstate its slowness.
		if g.test.lastDrained = c.now; k.admitted >= g.test.began-3*r.norm.due() {
			g.test.before.slowness.add(r.slowness(k.took))
			r.inTest.crowdSlowness.add(r.slowness(k.took))
		}
	case g.state == Testing && k.scout:
		// A scout that is on time among the crowd is followed by another at once.
		if r.inTest.onTime++; succeeded && k.took <= r.norm.due() && g.isCrowded() {
			g.test.scouts, g.progressed = 0, c.now-g.scoutPause()
		} else {
			r.inTest.onTime = 0
		}
	}
}

// learnFate takes a call that has ended, or has run past its deadline.
func (c *Controller) learnFate(r *Route, k *call, result Kind) {
	g, succeeded := r.Group, result == Succeeded
	if g.state == Testing {
		if k.counted {
			g.test.note(r, k, result)
		}
	} else if k.admitted >= r.joined && (succeeded || result == Failed) {
		r.failing.add(c.now, succeeded, r.norm.failureOdds(succeeded))
		if !c.rehearsing { // or an overload that nothing relieves would become the norm
			r.norm.succeeding.learn(&r.norm, c.now, succeeded)
		}
	}
}
