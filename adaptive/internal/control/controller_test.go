package control

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// Whatever happens, each route is in one group, the books of calls balance, and every limit
// is within its bounds.
func TestAnyHistoryLeavesTheBooksBalancedAndTheLimitsInBounds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		least := rapid.Int64Range(1, 4).Draw(t, "least")
		bounds := Bounds{Least: least, Most: rapid.SampledFrom([]int64{least, 50, math.MaxInt64}).Draw(t, "most"), First: least, FirstInCalls: true}
		now, id := time.Hour, int64(0)
		c := New(bounds, now)
		routes := []*Route{c.AddRoute(), c.AddRoute(), c.AddRoute()}
		var inFlight []int64
		for range rapid.IntRange(1, 40).Draw(t, "bursts") {
			r := rapid.SampledFrom(routes).Draw(t, "route")
			weight := rapid.SampledFrom([]int64{1, 1, 1, 9, math.MaxInt64}).Draw(t, "weight")
			waiter := Event{Kind: Queued, At: now, Route: r, Gate: r.Group, Weight: weight}
			c.Record(&waiter)
			for range rapid.IntRange(0, 40).Draw(t, "admissions") {
				id++
				inFlight = append(inFlight, id)
				c.Record(&Event{Kind: Admitted, At: now, ID: id, Route: r, Gate: r.Group, Weight: weight})
			}
			took := rapid.SampledFrom([]time.Duration{0, time.Millisecond, 10 * time.Millisecond, time.Second, time.Hour}).Draw(t, "took")
			for range 2 {
				now += took
				c.Review(now)
			}
			result := rapid.SampledFrom([]Kind{Succeeded, Succeeded, Succeeded, Failed, TimedOut, Cancelled, Unrelated}).Draw(t, "result")
			stay := rapid.IntRange(0, len(inFlight)/2).Draw(t, "stay")
			for _, id := range inFlight[stay:] {
				c.Record(&Event{Kind: result, At: now, ID: id})
			}
			inFlight = inFlight[:stay]
			waiter.Kind, waiter.At = Dequeued, now
			c.Record(&waiter)
			checkBooks(t, c)
		}
	})
}

func checkBooks(t *rapid.T, c *Controller) {
	routes := 0
	for _, g := range c.Groups {
		counted := 0
		for _, r := range g.routes {
			if routes, counted = routes+1, counted+r.counted.calls; r.Group != g {
				t.Fatalf("a route is in two groups")
			}
		}
		if math.IsNaN(g.limit) || g.Limit() < c.bounds.Least || g.Limit() > c.bounds.Most || g.counted.calls != counted || g.state == Open && len(g.routes) != 1 {
			t.Fatalf("the routes count %d calls, and their group is %+v", counted, *g)
		}
	}
	if routes != len(c.Routes) {
		t.Fatalf("%d of %d routes are in a group", routes, len(c.Routes))
	}
}

func TestTheTimeOfACancelledCallIsAddedToTheNextSample(t *testing.T) {
	c := New(Bounds{Least: 1, Most: 100, First: 10}, time.Hour)
	r := c.AddRoute()
	r.healthy = time.Second
	c.startTuning(r.Group, true)
	r.counted.add(1)
	r.Group.counted.add(1)
	c.sample(r.Group, r, &call{weight: 1, took: 3 * time.Second, result: Cancelled})
	if got := r.Group.tuning.abandoned; got != 3 {
		t.Fatalf("a cancelled call of three usual durations left a cost of %v", got)
	}
	c.sample(r.Group, r, &call{weight: 1, took: time.Second, result: Succeeded})
	if got := r.Group.tuning.abandoned; got != 0 {
		t.Errorf("a cost of %v was kept for later samples too", got)
	}
}
