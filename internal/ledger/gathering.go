package ledger

import (
	"time"

	"github.com/permitgate/permitgate/internal/clock"
)

const (
	// freePasses keeps a queue that lasts only a moment from setting any timer.
	freePasses = 16
	// firstWindow is about as short as a timer is accurate.
	firstWindow = time.Millisecond
	// restWindows leaves light callers fifteen sixteenths of the time, and so over
	// 90% of their throughput, while a long holder keeps a heavy waiter out.
	restWindows = 15
	// mostDoublings ends the growth at a window of a month, far from any overflow.
	mostDoublings = 31
	// briefFlow is how many times the capacity can pass in a rest whose window still
	// counts as brief. On a full gate that window is about four holds.
	briefFlow = 64
)

// A gathering keeps a heavy waiter from starving (rule 21). For a while, its
// window, nobody passes the first waiter, so the units that come free add up.
//
// The ledger cannot know how long the holders will take. So it rests, tries a short
// window, and doubles the rest and the window after each failure. A window that
// outlasts the holds comes in the end, and a holder that never lets go costs the
// light callers only a sixteenth of the time.
//
// It is zero while nobody waits.
type gathering[T any] struct {
	stage     stage
	passes    uint8         // up to freePasses
	doublings uint8         // of the window
	due       time.Duration // when resting or holding ends
	target    *Waiter[T]    // while holding: the waiter that was first when that began

	// These describe the passes since the last rest began.
	roomy bool  // a newcomer passed, so light callers were not short of units
	flow  int64 // the units of the waiters that passed during the rest
}

type stage uint8

const (
	counting stage = iota // a pass starts a rest, once there have been freePasses
	resting               // anyone may pass, until due
	ready                 // the next pass is the last
	holding               // nobody may pass, until due
)

func (g *gathering[T]) window() time.Duration { return firstWindow << g.doublings }

// pass counts an admission of that weight ahead of the first waiter.
func (g *gathering[T]) pass(first *Waiter[T], weight int64, waited bool, now func() time.Duration) {
	switch g.stage {
	case counting:
		if g.passes = min(g.passes+1, freePasses); g.passes == freePasses {
			g.stage, g.due, g.roomy, g.flow = resting, now()+restWindows*g.window(), false, 0
		}
	case resting:
		g.roomy, g.flow = g.roomy || !waited, saturatingAdd(g.flow, weight)
	case ready:
		g.stage, g.due, g.target, g.roomy = holding, now()+g.window(), first, g.roomy || !waited
	}
}

// ignoresPasses reports whether no pass can change anything before the next due.
func (g *gathering[T]) ignoresPasses() bool { return g.stage == resting && g.roomy }

func (g *gathering[T]) next() time.Duration {
	if g.stage == resting || g.stage == holding {
		return g.due
	}
	return clock.Never
}

func (g *gathering[T]) advance(now time.Duration) {
	switch {
	case now < g.next():
	case g.stage == resting:
		g.stage = ready
	default:
		g.giveUp()
	}
}

func (g *gathering[T]) giveUp() {
	g.stage, g.target, g.doublings = counting, nil, min(g.doublings+1, mostDoublings)
}

// succeed follows the target's grant. On a crowded gate a brief window idles few
// units, so the next heavy waiter need not rest: otherwise heavy calls would get
// only a sliver of such a gate. A long window must start over, or each long holder
// from now on would keep everybody out for as long as it holds.
func (g *gathering[T]) succeed(capacity int64) {
	if brief := g.doublings == 0 || g.flow/briefFlow < capacity; brief && !g.roomy {
		g.stage = ready
	} else {
		g.stage, g.doublings = counting, 0
	}
	g.target = nil
}
