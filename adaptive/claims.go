package adaptive

import (
	"math/bits"
	"sync"

	"github.com/permitgate/permitgate/internal/setting"
)

// claims counts the waiters that have joined a lane under overload, by their claim.
type claims struct {
	mu     sync.Mutex
	counts map[claim]int // only those above 0
	most   int           // that the map has held, and so has memory for
}

// A claim names one short queue. Each key has one to itself on each route and at each
// priority, so a noisy key cannot take the place of a quiet or an urgent one.
type claim struct {
	route    *route
	key      string
	priority int8
	stage    uint8 // 0 for a new request, and one more each time that its age doubles
}

// claimOf gives the requests of each stage a short queue too, or new ones would fill it and
// have those refused that are nearly done. A queue whose bound the user chose has no places
// to spare for that.
func (l *Limiter) claimOf(c setting.Caller, r *route) claim {
	own := claim{route: r, key: c.Key, priority: c.Priority}
	if !l.config.QueueGiven {
		own.stage = uint8(bits.Len16(uint16(c.Age)))
	}
	return own
}

func (w *claims) size(own claim) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.counts[own]
}

func (w *claims) join(own claim) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts == nil {
		w.counts = map[claim]int{}
	}
	w.counts[own]++
	w.most = max(w.most, len(w.counts))
}

func (w *claims) leave(own claim) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts[own]--; w.counts[own] == 0 {
		delete(w.counts, own)
	}
	if len(w.counts) == 0 && w.most > 8 {
		w.counts, w.most = nil, 0 // a map never shrinks
	}
}
