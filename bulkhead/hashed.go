package bulkhead

import (
	"hash/maphash"

	"github.com/permitgate/permitgate/internal/sched"
	"github.com/permitgate/permitgate/internal/setting"
)

// hashed is the table of fixed partitions, each with a lock of its own.
type hashed struct {
	places      []place
	partitionOf func(key string) int
}

type place struct {
	mu        sched.Mutex
	partition partition
	_         [cacheLine]byte // or calls in neighbouring partitions would write the same line
}

func newHashed(b *Bulkhead) *hashed {
	h := &hashed{places: make([]place, b.config.partitions), partitionOf: b.config.partitioner}
	for i := range h.places {
		h.places[i].partition = partition{bulkhead: b, mu: &h.places[i].mu, index: uint16(i), listed: true}
	}
	if h.partitionOf == nil {
		seed, partitions := maphash.MakeSeed(), uint64(len(h.places))
		h.partitionOf = func(key string) int { return int(maphash.String(seed, key) % partitions) }
	}
	return h
}

func (h *hashed) lock(key string) (*partition, error) {
	i := h.partitionOf(key)
	if i < 0 || i >= len(h.places) {
		return nil, setting.Invalid("the partitioner must return 0 to %d, got %d", len(h.places)-1, i)
	}
	h.places[i].mu.Lock()
	return &h.places[i].partition, nil
}

func (h *hashed) each(visit func(*partition)) {
	for i := range h.places {
		place := &h.places[i]
		place.mu.Lock()
		visit(&place.partition)
		place.mu.Unlock()
	}
}
