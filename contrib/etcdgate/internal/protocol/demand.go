package protocol

import (
	"math"
	"time"
)

// Tick is how often the machine expects a [Load].
const Tick = 25 * time.Millisecond

const (
	// window is how many loads demand is the peak of.
	window = 6
	// leastPatience is how long holders may keep others waiting before their
	// units count as pinned.
	leastPatience = 500 * time.Millisecond
	// calm is how long after the last mistaken pin patience starts over.
	calm = time.Minute
)

// A Load is what the member's callers did during one tick.
type Load struct {
	Held     int64 // units, at the end
	Unmet    int64 // units waited for at the end, and units refused
	Heaviest int64 // the greatest weight among the unmet
	Admitted int64 // the greatest weight admitted
	Grain    int64 // the greatest common divisor of the weights admitted

	Finished bool          // some holder finished
	Eldest   time.Duration // when the eldest of those had been admitted
}

// demand smooths loads into what the member asks of the others.
type demand struct {
	loads [window]Load
	next  int
	grain int64 // of all weights since the last pause, so it cannot swing under a steady load
}

func (d *demand) add(l Load) {
	d.loads[d.next] = l
	d.next = (d.next + 1) % window
	d.grain = GCD(GCD(d.grain, l.Grain), l.Heaviest)
	if units, _ := d.peak(math.MaxInt64); units == 0 {
		d.grain = 0
	}
}

// dropIfStopped forgets the peak when many callers have all stopped, which is no
// mere gap between calls.
func (d *demand) dropIfStopped(l Load) {
	idle := l.Held == 0 && l.Unmet == 0 && !l.Finished
	if units, heaviest := d.peak(math.MaxInt64); idle && units/4 >= heaviest {
		*d = demand{}
	}
}

// GCD returns the greatest common divisor, to which 0 makes no difference.
func GCD(a, b int64) int64 {
	for b != 0 && a != b && a != 1 {
		a, b = b, a%b
	}
	return a
}

func (d *demand) peak(limit int64) (units, heaviest int64) {
	for _, l := range d.loads {
		heaviest = max(heaviest, l.Heaviest, l.Admitted)
		units = max(units, l.Held+min(l.Unmet, math.MaxInt64-l.Held))
	}
	// A call can be too short for any tick to see it held.
	return min(max(units, heaviest), limit), min(heaviest, limit)
}

// A pin finds holders that do not let go, so that the plan can work around their
// units instead of promising them to others.
//
// A slow holder looks the same until it finishes. Patience doubles each time that
// happens, so it comes to outlast any holds that end, and a heavy caller
// elsewhere then gets to gather their units.
type pin struct {
	units    int64
	patience time.Duration
	moved    time.Duration // when a caller was last admitted or finished
	pinned   time.Duration // when units was set; all its holders are older
	mistaken time.Duration // when patience last doubled
}

// note takes a load. inTheWay says that another member waits for these units,
// and anyInLine that some member waits for its turn.
func (p *pin) note(now time.Duration, l Load, inTheWay, anyInLine bool) {
	if l.Finished || l.Admitted > 0 || l.Held == 0 {
		p.moved = now
	}
	switch {
	case p.units > 0 && (l.Held < p.units || l.Finished && l.Eldest < p.pinned):
		p.units, p.patience, p.mistaken = 0, 2*p.patience, now
	case !anyInLine && now > p.mistaken+calm+p.patience:
		p.patience = leastPatience
	}
	// Callers that wait behind their own member's holders are the usual state of a
	// full gate, so that alone takes longer to count.
	still := now - p.moved
	if l.Held > p.units && (inTheWay && still >= p.patience || l.Unmet > 0 && still >= 8*p.patience) {
		p.units, p.pinned = l.Held, now
	}
}
