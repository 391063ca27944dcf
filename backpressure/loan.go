package backpressure

import (
	"sync/atomic"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/internal/sched"
)

// A markedBool is an atomic.Bool that the interleaving explorer can see.
type markedBool struct{ value atomic.Bool }

func (b *markedBool) Load() bool {
	sched.Step("load lending")
	return b.value.Load()
}

func (b *markedBool) Store(value bool) {
	sched.Step("store lending")
	b.value.Store(value)
}

// lend raises the capacity from what it is now, as far as the ceiling allows.
// The caller holds mu, and settles afterwards.
func (g *Gate) lend(capacity, units int64) {
	if units = min(units, g.ceiling-capacity); units > 0 {
		g.lending.Store(true)
		sched.Step("load trying")
		for g.trying.Load() > 0 { // those that found no loan; a try never waits for units or for mu
			sched.Yield("load trying")
		}
		g.resize(capacity + units)
	}
}

// settle takes back the lent units that nobody holds or waits for, brings the
// pace up to date, and returns the state that results. The caller holds mu.
//
// Whatever can end the need for a loan is followed by a settle: a release, a
// waiter's leaving, a refill. In the gap between the two the units are free in
// inner, so newcomers and snapshots settle first and never see them.
func (g *Gate) settle() permitgate.Snapshot {
	for {
		s := g.inner.Snapshot()
		want := max(g.capacity, s.Active)
		if s.Pending > 0 {
			want = max(s.Capacity, s.Active)
		}
		// A closed gate cannot be resized, but it admits nobody either, so there
		// it is enough to report the loan as taken back.
		if want == s.Capacity || s.Closed {
			s.Capacity, s.Available = want, want-s.Active
			if lending := want > g.capacity; lending != g.lending.value.Load() { // only holders of mu write it
				g.lending.Store(lending)
			}
			g.keepPace(s)
			return s
		}
		// Look again: since the snapshot, holders may have released, or a producer
		// on its way into the queue may have been given these very units.
		g.resize(want)
	}
}

// resize can fail only on a closed gate, which settle allows for.
func (g *Gate) resize(capacity int64) { _ = g.inner.Resize(capacity) }
