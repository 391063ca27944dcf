package model

// A Cap is the state of a cap. Make one with [NewCap]. Compare caps with ==.
type Cap struct {
	capacity, outstanding int64
}

// NewCap returns a cap, or InvalidConfig.
func NewCap(capacity int64) (Cap, Result) {
	if capacity < 1 {
		return Cap{}, InvalidConfig
	}
	return Cap{capacity: capacity}, OK
}

// Admit takes a slot, and refuses exactly when all are taken (cap rule 1).
func (c Cap) Admit() (Cap, Result) {
	if c.outstanding == c.capacity {
		return c, LimitExceeded
	}
	c.outstanding++
	return c, OK
}

// Release returns a slot, and does nothing if none is taken (cap rule 2).
func (c Cap) Release() Cap {
	c.outstanding = max(0, c.outstanding-1)
	return c
}

// Snapshot returns the number of slots taken.
func (c Cap) Snapshot() int64 { return c.outstanding }

// Capacity returns the number of slots.
func (c Cap) Capacity() int64 { return c.capacity }
