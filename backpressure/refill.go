package backpressure

import (
	"math"
	"time"

	"github.com/permitgate/permitgate"
)

// keepPace runs the timer only while a refill is wanted and could add something.
// The caller holds mu.
func (g *Gate) keepPace(s permitgate.Snapshot) {
	switch {
	case g.waiting == 0:
		g.pace.set(paused)
	case s.Withheld == 0 && s.Capacity == g.ceiling:
		g.pace.set(silent)
	default:
		g.pace.set(beating)
	}
}

// refill runs when the timer fires.
func (g *Gate) refill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.settle()
	if !g.pace.isDue() {
		return
	}
	if s.Pending == 0 {
		// A producer is on its way in or out, so the refill is still owed.
		g.pace.schedule(min(g.pace.interval, 10*time.Microsecond))
		return
	}
	g.pace.schedule(g.pace.interval)
	units := saturatingAdd(g.amount, tenth(int64(s.Pending)))
	g.inner.Refill(units)
	g.lend(s.Capacity, units-s.Withheld)
	g.settle()
}

// tenth is n/10 rounded up, for a positive n.
func tenth(n int64) int64 { return (n-1)/10 + 1 }

// saturatingAdd adds two numbers that are not negative.
func saturatingAdd(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
