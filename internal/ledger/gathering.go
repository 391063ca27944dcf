package ledger

import (
	"math/bits"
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
	// freeDoublings reach 256 ms, a pause that few callers mind. A longer window needs
	// some sign that it would help.
	freeDoublings = 8
	// mostDoublings ends the growth at a window of a month, far from any overflow.
	mostDoublings = 31
	// briefFlow is how many times the capacity can pass in a rest whose window still
	// counts as brief. On a full gate that window is about four holds.
	briefFlow = 64
	// longestStreak is how many windows can follow one rest. Only a rest measures the
	// flow, and holds may have become shorter since.
	longestStreak = 32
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
	due       time.Duration // when the rest, the window or its half ends
	target    *Waiter[T]    // while a window is open: the waiter that was first as it opened

	heldHalfway int64  // while watching
	heldAtEnd   int64  // of the last window that ran out
	stalls      uint32 // windows in a row that showed no sign that a longer one would help

	// These describe what has happened since the last rest began.
	roomy  bool  // a newcomer passed, so light callers were not short of units
	streak uint8 // windows that succeeded
	flow   int64 // the units of the waiters that passed during the rest
}

type stage uint8

const (
	counting stage = iota // a pass starts a rest, once there have been freePasses
	resting               // anyone may pass, until due
	ready                 // the next pass opens a window
	holding               // a window is open, until due

	// A long window on a brisk gate has these two halves in place of holding.
	settling // the short calls end
	watching // any unit that comes back now is a long call's
)

func (g *gathering[T]) window() time.Duration { return firstWindow << g.doublings }

func (g *gathering[T]) isOpen() bool { return g.target != nil }

// pass counts an admission of that weight ahead of the first waiter.
func (g *gathering[T]) pass(first *Waiter[T], weight int64, waited bool, now func() time.Duration) {
	switch g.stage {
	case counting:
		if g.passes = min(g.passes+1, freePasses); g.passes == freePasses {
			g.stage, g.due, g.roomy, g.streak, g.flow = resting, now()+restWindows*g.window(), false, 0, 0
		}
	case resting:
		g.roomy, g.flow = g.roomy || !waited, saturatingAdd(g.flow, weight)
	case ready:
		g.target, g.roomy = first, g.roomy || !waited
		g.open(now())
	}
}

// open watches a long window if this pass came soon after the rest. Where passes are
// far apart, a window in which no unit comes back is simply too short.
func (g *gathering[T]) open(now time.Duration) {
	if half := g.window() / 2; g.doublings >= freeDoublings && now-g.due < half {
		g.stage, g.due = settling, now+half
	} else {
		g.stage, g.due = holding, now+g.window()
	}
}

// ignoresPasses reports whether no pass can change anything before the next due.
func (g *gathering[T]) ignoresPasses() bool { return g.stage == resting && g.roomy }

func (g *gathering[T]) next() time.Duration {
	if g.stage == counting || g.stage == ready {
		return clock.Never
	}
	return g.due
}

func (g *gathering[T]) advance(now time.Duration, held int64) {
	for now >= g.next() {
		switch {
		case g.stage == resting:
			g.stage = ready
		case g.stage == settling:
			g.stage, g.due, g.heldHalfway = watching, g.due+g.window()/2, held
		case g.stage == watching && held >= g.heldHalfway && held == g.heldAtEnd:
			g.stall()
		default:
			g.stalls, g.heldAtEnd = 0, held
			g.double()
			g.shut()
		}
	}
}

// stall ends a window whose second half freed nothing, and that got exactly as far as the
// last. The holders that are left seem stuck, and a longer window would only shut light
// callers out for longer. But they may be slow instead, so it still doubles at the 4th
// stall in a row, the 16th, the 64th and so on.
func (g *gathering[T]) stall() {
	g.stalls++
	if zeros := bits.TrailingZeros32(g.stalls); g.stalls == 1<<zeros && zeros > 0 && zeros%2 == 0 {
		g.double()
	}
	g.shut()
}

func (g *gathering[T]) double() { g.doublings = min(g.doublings+1, mostDoublings) }

// shut ends the window, and leaves the next pass to start a rest.
func (g *gathering[T]) shut() { g.stage, g.target = counting, nil }

// succeed follows the target's grant. On a crowded gate a brief window idles few
// units, so the next heavy waiter need not rest: otherwise heavy calls would get
// only a sliver of such a gate. A long window must start over, or each long holder
// from now on would keep everybody out for as long as it holds.
func (g *gathering[T]) succeed(capacity int64) {
	g.shut()
	g.stalls = 0
	g.streak++
	if brief := g.doublings == 0 || g.flow/briefFlow < capacity; !brief || g.roomy {
		g.doublings = 0
	} else if g.streak < longestStreak {
		g.stage = ready
	}
}
