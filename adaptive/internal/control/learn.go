package control

import "math"

// judge takes a call that is known to be on time or late.
func (c *Controller) judge(r *Route, k *call, onTime bool) {
	g := r.Group
	if onTime {
		r.lastOnTime = k.admitted
	}
	switch {
	case k.admitted < r.joined && g.state == Testing && k.counted:
		g.judgeScout(r, onTime && k.took <= r.norm.due(), 0.5)
	case k.admitted < r.joined:
		// It ran under another limit, for which it has been answered.
	case k.scout:
		g.judgeScout(r, onTime, 1)
	case g.state == Testing:
		r.inTest.lateness += r.norm.lateOdds(onTime)
	case g.state == Stretching:
		if k.filled || g != c.stretch.group || !g.isPressed() {
			r.inTest.lateness += r.norm.lateOdds(onTime)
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
	if k.scout && k.admitted >= g.test.began && g.test.scouts.calls > 0 {
		g.test.scouts.remove(k.weight)
	}
	if k.pioneer {
		r.norm.endPioneer(k.took)
	}
	if k.result != Unrelated {
		g.resultless = 0
	} else if current {
		g.resultless++
	}
	if k.waited > 0 {
		r.queue.noteOutcome(k.result == spoiled && k.waited > r.norm.typical()/4)
	}
	if succeeded {
		r.logLatest += (math.Log(float64(k.took)) - r.logLatest) / min(r.norm.successes+1, 8)
		r.newestSuccess = max(r.newestSuccess, k.admitted)
		if (current || g.state == Open) && (g.state != Testing || !r.norm.known()) {
			unhurried := g.state == Open && !r.isSuspect() && g.queue.waiting.calls == 0
			r.norm.learnDuration(c.now, k.took, k.pioneer || unhurried || c.tunesAlone(g))
		}
		if current && !k.scout {
			r.norm.learnSpread(k.took)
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
		if !succeeded && k.ended && k.took < r.norm.typical()/4 && g.state == Open && !c.isToBlame(r) {
			return // A quick refusal of the usual callers leaves no load to cut.
		}
		if !succeeded && (!k.ended || k.took > r.norm.due()) && r.norm.onTime.calls >= firstJudged && r.late.evidence < suspicious && g.state == Open {
			r.norm.succeeding.learn(&r.norm, c.now, false)
			return // Load would make the other calls late too.
		}
		r.failing.add(c.now, succeeded, r.norm.failureOdds(succeeded))
		if !c.rehearsing { // or an overload that nothing relieves would become the norm
			r.norm.succeeding.learn(&r.norm, c.now, succeeded)
		}
	}
}
