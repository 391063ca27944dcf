package adaptive

import (
	"cmp"
	"sync"

	"github.com/permitgate/permitgate/internal/setting"
)

// claimant is who gets a fair share for this caller: its key, or its route if it has none.
func claimant(c setting.Caller) string { return cmp.Or(c.Key, c.Route) }

// A crowd counts the waiters that have joined a lane under overload. Each claimant has a
// short queue to itself at each priority, so a noisy one cannot take the place of a quiet or an urgent one.
type crowd struct {
	mu     sync.Mutex
	counts map[claim]int // only those above 0
	most   int
}

type claim struct {
	claimant string
	priority int8
}

func claimOf(c setting.Caller) claim { return claim{claimant(c), c.Priority} }

func (w *crowd) size(c setting.Caller) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.counts[claimOf(c)]
}

func (w *crowd) join(c setting.Caller) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts == nil {
		w.counts = map[claim]int{}
	}
	w.counts[claimOf(c)]++
	w.most = max(w.most, len(w.counts))
}

func (w *crowd) leave(c setting.Caller) {
	w.mu.Lock()
	defer w.mu.Unlock()
	own := claimOf(c)
	if w.counts[own]--; w.counts[own] == 0 {
		delete(w.counts, own)
	}
	if len(w.counts) == 0 && w.most > 8 {
		w.counts, w.most = nil, 0 // a map never shrinks
	}
}
