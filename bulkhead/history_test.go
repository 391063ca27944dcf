//go:build explore

package bulkhead_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/permitgate/permitgate/bulkhead/internal/model"
)

const ids = 5

// A world is the model, with what a scenario adds to it.
type world struct {
	model.State
	terms    map[string]model.Terms // what the user's functions would say now
	index    [ids]int               // of each id's call in the model, from 1
	draining bool                   // a drain has begun that never returns, so nothing may be idle
}

func (w *world) call(id int) model.Call { return w.Calls[w.index[id]-1] }

func (w *world) idle() bool { return len(w.Keys()) == 0 }

// A move took effect at some instant between two ticks. apply makes it in the
// model, or reports that the model forbids it.
type move struct {
	text         string
	began, ended int
	apply        func(*world) bool
}

type history struct {
	mu    sync.Mutex // one step can wake several goroutines
	moves []*move
	ticks int
}

func (h *history) begin(text string, apply func(*world) bool) *move {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ticks++
	h.moves = append(h.moves, &move{text: text, began: h.ticks, apply: apply})
	return h.moves[len(h.moves)-1]
}

func (h *history) end(m *move) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ticks++; m.ended == 0 {
		m.ended = h.ticks
	}
}

// rest ends the moves under way, since nothing is left running to make them later.
func (h *history) rest() {
	for _, m := range h.moves {
		h.end(m)
	}
}

func (h *history) String() string {
	var text strings.Builder
	for _, m := range h.moves {
		fmt.Fprintf(&text, "\t%2d-%-2d %s\n", m.began, m.ended, m.text)
	}
	return text.String()
}

func (h *history) explainedFrom(w world) bool { return explains(w, h.moves) }

// explains tries each order in which no move comes before one that had ended
// when it began.
func explains(w world, moves []*move) bool {
	for i, m := range moves {
		if slices.ContainsFunc(moves, func(other *move) bool { return other.ended < m.began }) {
			continue
		}
		next := w
		if m.apply(&next) && (!next.draining || !next.idle()) && explains(next, slices.Delete(slices.Clone(moves), i, i+1)) {
			return true
		}
	}
	return len(moves) == 0
}
