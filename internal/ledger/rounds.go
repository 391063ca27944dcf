package ledger

// How many rounds each stage of shedding takes. docs/overload.md shows what
// they achieve.
const (
	roundsInOrder = 10 // a queue that empties within these was only a burst
	roundsOfGrace = 64 // for those who joined before the gate began to shed

	// Those who join later get two rounds, and up to six on a small gate. Its
	// queue would otherwise empty by chance, and go back to the oldest first.
	leastPatience, mostPatience = 2, 6
	unitsOfPatience             = 48
)

// rounds is how long the queue has stood. A round ends each time that the gate
// has admitted its capacity, which a full gate does once in a mean hold. So
// shedding suits any time scale, and needs no clock.
type rounds struct {
	ended  int64
	served int64 // units admitted in the current round
}

func (r *rounds) shedding() bool { return r.ended >= roundsInOrder }

// count adds an admission, and reports whether it ends a round.
func (r *rounds) count(weight, capacity int64) bool {
	left := max(0, capacity-r.served)
	if weight < left {
		r.served += weight
		return false
	}
	r.served = weight - left
	r.ended++
	return true
}

// A stamp is when a waiter joined. It is one byte, which keeps a waiter to a cache line.
// It is 0 if the gate was not shedding yet. Otherwise it has the bit late, and the rounds
// that had ended in the other seven.
type stamp uint8

const late stamp = 1 << 7

func (s stamp) isLate() bool { return s&late != 0 }

func (r *rounds) stamp() stamp {
	if !r.shedding() {
		return 0
	}
	return late | stamp(r.ended)
}

func (r *rounds) graceIsOver() bool { return r.ended >= roundsOfGrace }

// overdue reports whether a waiter is to be shed, now that a round has ended. Rounds
// are compared modulo 128. Only a waiter that is spared stays that long: see overdueStamp.
func (r *rounds) overdue(joined stamp, capacity int64) bool {
	if !joined.isLate() {
		return r.graceIsOver()
	}
	patience := min(max(leastPatience, unitsOfPatience/capacity), mostPatience)
	return int64((stamp(r.ended)-joined)&^late) >= patience
}

// overdueStamp is for a waiter that is overdue and spared. It stays overdue by this stamp,
// where its own would wrap around in the end.
func (r *rounds) overdueStamp() stamp { return late | stamp(r.ended-mostPatience) }
