package etcdgate

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/etcdgate/internal/protocol"
)

// A meter notes what callers do between two ticks, which a look at the gate would
// miss. An admission and a finish write to it only to set a record, so they do not
// contend for it.
type meter struct {
	admitted atomic.Int64 // the greatest weight
	grain    atomic.Int64 // the greatest common divisor of the weights admitted
	eldest   atomic.Int64 // the earliest admission among those finished, or MaxInt64
	refused  atomic.Int64 // units
	heaviest atomic.Int64 // the greatest weight refused
}

func (m *meter) admit(weight int64) {
	update(&m.admitted, func(most int64) int64 { return max(most, weight) })
	update(&m.grain, func(grain int64) int64 { return protocol.GCD(grain, weight) })
}

func (m *meter) finish(admitted time.Duration) {
	update(&m.eldest, func(first int64) int64 { return min(first, int64(admitted)) })
}

// refuse counts a caller as demand although it does not wait. Without that, a
// member with no queue would never get a share.
func (m *meter) refuse(weight int64) {
	update(&m.heaviest, func(most int64) int64 { return max(most, weight) })
	update(&m.refused, func(units int64) int64 { return sum(units, weight) })
}

// load ends a tick.
func (m *meter) load(gate *permitgate.Gate) protocol.Load {
	waiting, heaviest := gate.Backlog()
	eldest := m.eldest.Swap(math.MaxInt64)
	return protocol.Load{
		Held:     gate.Active(),
		Unmet:    sum(waiting, m.refused.Swap(0)),
		Heaviest: max(heaviest, m.heaviest.Swap(0)),
		Admitted: m.admitted.Swap(0),
		Grain:    m.grain.Swap(0),
		Finished: eldest != math.MaxInt64,
		Eldest:   time.Duration(eldest),
	}
}

func update(v *atomic.Int64, f func(int64) int64) {
	for {
		old := v.Load()
		if next := f(old); next == old || v.CompareAndSwap(old, next) {
			return
		}
	}
}

func sum(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
