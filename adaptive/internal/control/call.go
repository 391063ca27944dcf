package control

import (
	"maps"
	"slices"
	"time"
)

const (
	// Calls are looked at four times in the time that one should take, within these bounds.
	shortestPause, longestPause = time.Millisecond, 50 * time.Millisecond

	// On a route with no norm, a call stops counting at this age.
	streamAge = 30 * time.Second

	sparesKept = 1024
)

// A call is in its route's list until it has been judged and no longer counts.
type call struct {
	route    *Route
	gate     *Group // whose units it holds
	weight   float64
	admitted time.Duration
	waited   time.Duration
	left     time.Duration // to its deadline, when it was admitted; 0 with none

	pioneer bool // one of its route's first calls
	scout   bool // it was let in above the limit
	filled  bool // it found the limit mostly in use, and so tells of a stretch
	overran bool // it passed its deadline, and was taken for a failure without waiting for its end
	refused bool // by the backend
	ended   bool
	result  Kind
	took    time.Duration
	judged  bool // on time or late
	counted bool // against the limit of its route's group
}

func (c *Controller) admit(e *Event) {
	k := c.newCall()
	r := e.Route
	*k = call{route: r, gate: e.Gate, weight: float64(e.Weight), admitted: e.At, waited: e.Wait, left: e.Left}
	c.calls[e.ID] = k
	c.mostCalls = max(c.mostCalls, len(c.calls))
	k.gate.held.add(k.weight)
	if r.removed {
		k.judged = true
		return
	}
	if len(r.calls) == 0 {
		r.nextReview = c.now + r.pause()
		c.nextReview = min(c.nextReview, r.nextReview)
	}
	k.counted, r.calls = true, append(r.calls, k)
	r.counted.add(k.weight)
	if k.pioneer = r.norm.pioneers < pioneers; k.pioneer {
		r.norm.pioneers++
	}
	r.weighed = min(r.weighed+1, 16)
	r.weight += (k.weight - r.weight) / r.weighed
	r.lastUsed = c.now

	g := r.Group
	if g.state == Testing && g.passes == 0 && g.isCrowded() && e.At-e.Wait < r.joined {
		k.admitted = r.joined - 1 // It was let in before the cut, and has only now got a processor.
	}
	g.counted.add(k.weight)
	if g.progressed = c.now; g.passes > 0 {
		if g.passes--; g.isCrowded() {
			k.scout = true
			g.test.scouts.add(k.weight)
		}
	}
	k.filled = g.counted.units > 0.7*g.limit
	g.brake.peak = max(g.brake.peak, g.counted.units)
}

func (c *Controller) end(e *Event) {
	k := c.calls[e.ID]
	if k == nil {
		return // A copy of its grant was finished too. A panic here would hit other callers, or the timer.
	}
	delete(c.calls, e.ID)
	if c.mostCalls > sparesKept && len(c.calls) < c.mostCalls/8 {
		c.calls, c.mostCalls = maps.Collect(maps.All(c.calls)), len(c.calls) // a map never shrinks
	}
	k.ended, k.result, k.took = true, e.Kind, max(e.At-k.admitted, time.Microsecond)
	k.refused = e.Kind == Failed
	if outOfTime := k.result == TimedOut || k.result == Cancelled; outOfTime && k.waitIsToBlame() {
		k.result = spoiled
	} else if k.result == TimedOut || k.result == Cancelled && k.counted && k.route.wasGivenUp(k.took) {
		k.result = Failed
	}
	k.gate.held.remove(k.weight)
	if r := k.route; !r.removed {
		c.learn(r, k)
		r.uncount(k)
		c.retireEarly(r, k)
	}
}

// waitIsToBlame reports whether a call that ran out of time may have done so for its wait alone.
// A test takes one that had time to spare for a failure. All its calls may have waited long, and
// it would never get a verdict ("calls abandoned at 0.4 s").
func (k *call) waitIsToBlame() bool {
	r := k.route
	hadTime := r.Group.state == Testing && r.norm.known() && k.took > 2*r.norm.due()
	return k.waited > k.took/4 && !k.overran && !hadTime
}

// retireEarly judges a call that was too quick to be late on any route. Millions of those
// can end between two reviews, and each would need a record of its own.
func (c *Controller) retireEarly(r *Route, k *call) {
	const newest = 32 // calls among which it is looked for
	if k.judged || k.took >= onTimeMargin || k.result == Succeeded && !r.norm.known() {
		return
	}
	from := max(0, len(r.calls)-newest)
	if i := slices.Index(r.calls[from:], k); i >= 0 {
		if r.norm.known() {
			c.judgeBy(r, k, onTimeMargin)
		}
		r.calls = slices.Delete(r.calls, from+i, from+i+1)
		c.recycle(k)
	}
}

// judgeBy leaves out a call that ended in time and in a way that says nothing of load.
func (c *Controller) judgeBy(r *Route, k *call, due time.Duration) {
	if !k.ended || k.result == Succeeded || k.result == Failed || k.took > due {
		c.judge(r, k, k.result == Succeeded && k.took <= due)
	}
}

func (c *Controller) recycle(k *call) {
	if len(c.spare) < sparesKept {
		*k = call{}
		c.spare = append(c.spare, k)
	}
}

// reviewCalls judges the calls that are due, and stops counting those that are too old
// to be load.
func (c *Controller) reviewCalls(r *Route) {
	if len(r.calls) == 0 {
		return
	}
	if c.now >= r.nextReview {
		due := r.Group.allowance(r)
		r.calls = slices.DeleteFunc(r.calls, func(k *call) bool { return c.reviewCall(r, k, due) })
		if len(r.calls) == 0 && cap(r.calls) > sparesKept {
			r.calls = nil
		}
		r.nextReview = c.now + r.pause()
	}
	c.nextReview = min(c.nextReview, r.nextReview)
}

func (c *Controller) reviewCall(r *Route, k *call, due time.Duration) (done bool) {
	age := c.now - k.admitted
	limit := k.left
	if k.waited > k.left/4 {
		limit += k.waited // so that the queue is not to blame
	}
	if !k.ended && !k.overran && k.left > 0 && age > limit {
		k.overran = true
		c.learnFate(r, k, Failed)
	}
	switch {
	case k.judged:
	case !r.norm.known():
		// The first successes are kept, to be judged by the norm that they will make.
		k.judged = k.ended && k.result != Succeeded || age > streamAge
	case k.scout && k.admitted >= r.joined && age >= r.norm.due():
		k.judged = true
		c.judgeBy(r, k, r.norm.due())
	case age >= due:
		k.judged = true
		c.judgeBy(r, k, due)
	}
	if k.judged && k.counted && r.isBystander(k, age) {
		r.uncount(k)
	}
	if k.judged && !k.counted && !k.ended {
		return true // the map of calls in flight still has it
	}
	if done = k.judged && k.ended; done {
		c.recycle(k)
	}
	return done
}

func (c *Controller) newCall() *call {
	if len(c.spare) == 0 {
		return new(call)
	}
	k := c.spare[len(c.spare)-1]
	c.spare = c.spare[:len(c.spare)-1]
	return k
}

// A load is some calls and their units. Units are floats, so that no weights overflow.
type load struct {
	calls int
	units float64
}

func (l *load) add(weight float64) { l.calls, l.units = l.calls+1, l.units+weight }

func (l *load) remove(weight float64) { l.shift(load{1, weight}, -1) }

func (l *load) shift(by load, sign int) {
	l.calls += sign * by.calls
	if l.units = max(l.units+float64(sign)*by.units, float64(l.calls)); l.calls == 0 {
		l.units = 0 // vast weights leave rounding errors
	}
}
