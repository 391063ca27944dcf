package httpgate

import "sync/atomic"

// A budget bounds what one middleware or transport reads ahead.
type budget struct {
	size int64
	used atomic.Int64

	// sendsOn is set for a transport. The next transport reads a body beside the
	// handler in any case, so no pending read has to end before the hand-over.
	sendsOn bool
}

// take keeps the last eighth for small bodies. Otherwise one client's large upload
// would have everybody else's small ones refused.
func (b *budget) take(n int64, small bool) bool {
	limit := b.size
	if !small {
		limit -= b.size / 8
	}
	if b.used.Add(n) > limit {
		b.give(n)
		return false
	}
	return true
}

func (b *budget) give(n int64) {
	if n > 0 {
		b.used.Add(-n)
	}
}
