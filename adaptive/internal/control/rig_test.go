package control

import (
	"math"
	"testing"
	"time"
)

// The tests of single rules play short stories to a controller, with no gate and no chance.
// They let calls in whatever the limit is. bench/overload shows what the rules are worth.

const (
	ms      = time.Millisecond
	typical = 100 * ms // of a call, unless a story says otherwise
)

type rig struct {
	*Controller
	t      *testing.T
	lastID int64
}

func newRig(t *testing.T) *rig {
	return &rig{Controller: New(Bounds{Least: 1, Most: math.MaxInt64, First: 16, FirstInCalls: true}, time.Hour), t: t}
}

func (c *rig) pass(d time.Duration) {
	for end := c.now + d; c.now < end; {
		c.Review(min(c.now+5*ms, end))
	}
}

// admitLike lets in that many calls with the weight and the deadline of e, and returns their IDs.
func (c *rig) admitLike(e Event, r *Route, calls int) (ids []int64) {
	for range calls {
		c.lastID++
		e.Kind, e.At, e.ID, e.Route, e.Gate = Admitted, c.now, c.lastID, r, r.Group
		c.Record(&e)
		ids = append(ids, c.lastID)
	}
	return ids
}

func (c *rig) begin(r *Route, calls int) []int64 {
	return c.admitLike(Event{Weight: int64(r.weight)}, r, calls)
}

func (c *rig) finish(result Kind, ids []int64) {
	for _, id := range ids {
		c.Record(&Event{Kind: result, At: c.now, ID: id})
	}
}

// round runs that many calls on each route, all at once.
func (c *rig) round(calls int, took time.Duration, result Kind, routes ...*Route) {
	var ids []int64
	for _, r := range routes {
		ids = append(ids, c.begin(r, calls)...)
	}
	c.pass(took)
	c.finish(result, ids)
}

// calm returns that many routes, each of which has had so many calls in flight for 20 s.
func (c *rig) calm(routes, calls int) (rs []*Route) {
	for range routes {
		rs = append(rs, c.AddRoute())
	}
	for range 200 {
		c.round(calls, typical, Succeeded, rs...)
	}
	return rs
}

// queue adds waiters, which stay for good.
func (c *rig) queue(r *Route, waiters int) {
	for range waiters {
		c.Record(&Event{Kind: Queued, At: c.now, Route: r, Gate: r.Group, Weight: int64(r.weight)})
	}
}

// expire has that many callers run out of time after that wait.
func (c *rig) expire(r *Route, waiters int, wait time.Duration) {
	for range waiters {
		c.Record(&Event{Kind: Expired, At: c.now, Route: r, Gate: r.Group, Weight: 1, Wait: wait})
	}
}

// surge lets in a crowd on each route, and waits until it is late and callers queue behind it.
func (c *rig) surge(calls int, routes ...*Route) (crowd []int64) {
	for _, r := range routes {
		crowd = append(crowd, c.begin(r, calls)...)
	}
	c.pass(2 * typical)
	for _, r := range routes {
		c.queue(r, 1)
	}
	c.pass(longestPause)
	for _, r := range routes {
		c.expect(r, Testing)
	}
	return crowd
}

// relieve ends the crowd, and runs calls that are on time until the test is over.
func (c *rig) relieve(crowd []int64, routes ...*Route) {
	c.finish(Succeeded, crowd)
	for range 20 {
		if routes[0].Group.state == Testing {
			c.round(2, routes[0].norm.typical(), Succeeded, routes...)
		}
	}
}

// limit takes routes through an overload, and leaves them tuning with a caller waiting.
func (c *rig) limit(routes ...*Route) {
	c.t.Helper()
	c.relieve(c.surge(40, routes...), routes...)
	c.expect(routes[0], Tuning)
	c.queue(routes[0], 1)
}

func (c *rig) expect(r *Route, want State) {
	c.t.Helper()
	if names := [...]string{"open", "testing", "tuning", "stretching"}; r.Group.state != want {
		c.t.Fatalf("the route is %s, want %s; its decisions were %+v", names[r.Group.state], names[want], r.Decisions())
	}
}

func (c *rig) expectTogether(a, b *Route, want bool) {
	c.t.Helper()
	if together := a.Group == b.Group; together != want {
		c.t.Fatalf("that the routes share a limit is %v, want %v", together, want)
	}
}

func (c *rig) expectLimit(r *Route, least, most int64) {
	c.t.Helper()
	if limit := r.Group.Limit(); limit < least || limit > most {
		c.t.Fatalf("the limit is %d, want %d to %d", limit, least, most)
	}
}
