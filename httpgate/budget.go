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

func (b *budget) take(n int64) bool {
	if b.used.Add(n) > b.size {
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
