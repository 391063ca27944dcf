package backpressure

import (
	"math"
	"time"
)

// arrive counts a producer that is about to wait. The first starts the timer.
func (g *Gate) arrive() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.settleLoan()
	if g.waiting++; g.waiting == 1 {
		g.schedule(g.remaining)
	}
}

// depart undoes arrive. The last producer pauses the timer. If it started
// afresh, a producer that waits all the time, but never for a whole interval at
// once, would get no refill.
func (g *Gate) depart() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.settleLoan()
	if g.waiting--; g.waiting == 0 {
		g.timer.Stop()
		g.remaining = max(0, time.Until(g.due))
	}
}

func (g *Gate) settleLoan() {
	if g.lending.Load() {
		g.settle()
	}
}

func (g *Gate) schedule(d time.Duration) {
	g.due = time.Now().Add(d)
	if g.timer == nil {
		g.timer = time.AfterFunc(d, g.refill)
	} else {
		g.timer.Reset(d)
	}
}

// refill runs when the timer fires.
func (g *Gate) refill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	// While this call waited for mu, the timer may have been stopped, or stopped
	// and started again for a producer that has only just arrived.
	if g.waiting == 0 || time.Now().Before(g.due) {
		return
	}
	s := g.settle()
	if s.Pending == 0 {
		// A producer is on its way in or out, so the refill is still owed.
		g.schedule(min(g.interval, 10*time.Microsecond))
		return
	}
	g.schedule(g.interval)
	units := saturatingAdd(g.amount, tenth(int64(s.Pending)))
	g.inner.Refill(units)
	g.lend(s.Capacity, units-s.Withheld)
	g.settle()
}

// tenth is n/10 rounded up, for a positive n.
func tenth(n int64) int64 { return (n-1)/10 + 1 }

// saturatingAdd adds two numbers that are not negative.
func saturatingAdd(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
