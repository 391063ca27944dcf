package adaptive

import (
	"math"

	"github.com/permitgate/permitgate"
)

const (
	burstRounds = 8   // the long queue, in limits
	burstFloor  = 256 // and its least length
	patience    = 4   // rounds for which a queue may stand and stay long
)

// A queueSizer keeps the queue long, for bursts, until it has stood for a while.
// Under lasting overload a long queue serves nobody more and makes everybody late.
// Shedding alone would not do: it starts again whenever a higher limit empties the
// queue.
type queueSizer struct {
	stood float64 // rounds, from 0 to patience
	short bool
}

// note takes the gate as a call of that weight ends. The queue is standing if
// callers like this one wait. It is jammed if waiters are giving up and calls are failing, which shows at once that the queue is too long.
func (q *queueSizer) note(weight int64, gate permitgate.Snapshot, standing, jammed bool) {
	rounds := float64(weight) / float64(gate.Capacity)
	switch {
	case standing && jammed:
		q.stood = patience
	case standing:
		q.stood = min(q.stood+rounds, patience)
	case gate.Active-weight < gate.Capacity/2:
		q.stood = 0
	default:
		q.stood = max(q.stood-patience*rounds, 0)
	}
	q.short = q.stood == patience || q.short && q.stood > 0
}

func (q *queueSizer) capacity(limit int64) int {
	units := int(min(limit, math.MaxInt32/burstRounds))
	if q.short {
		return max(units/2, 2)
	}
	return max(burstRounds*units, burstFloor)
}
