//go:build explore

package backpressure

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
)

// A history is what the calls of one run did, as atomic moves of the model.
type history struct {
	mu    sync.Mutex
	clock int
	moves []*move
}

// A move takes effect at some instant from its start to its end.
type move struct {
	text       string
	start, end int
	// apply makes the move, and reports whether the model agrees with the gate.
	apply func(*model) bool
}

const open = math.MaxInt

// begin adds a move that lasts until it is finished, or until the next rest.
func (h *history) begin(text string, apply func(*model) bool) *move {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	m := &move{text, h.clock, open, apply}
	h.moves = append(h.moves, m)
	return m
}

func (h *history) finish(m *move) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	m.end = min(m.end, h.clock)
}

// rest notes that no goroutine can move, so all that has begun has taken effect.
func (h *history) rest() {
	for _, m := range h.moves {
		h.finish(m)
	}
}

// explains reports whether the moves can be put in an order that their times
// allow, and that the model agrees with.
func explains(m *model, moves []*move) bool {
	for i, next := range moves {
		if slices.ContainsFunc(moves, func(other *move) bool { return other.end < next.start }) {
			continue
		}
		if after := m.clone(); next.apply(after) && explains(after, slices.Delete(slices.Clone(moves), i, i+1)) {
			return true
		}
	}
	return len(moves) == 0
}

func (h *history) String() string {
	var text strings.Builder
	for _, m := range h.moves {
		fmt.Fprintf(&text, "\t%2d-%-2d %s\n", m.start, m.end, m.text)
	}
	return text.String()
}
