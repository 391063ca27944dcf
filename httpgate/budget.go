package httpgate

import "sync/atomic"

// A budget bounds the bytes that one middleware or transport has read ahead.
type budget struct {
	size int64
	used atomic.Int64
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
