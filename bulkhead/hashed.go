package bulkhead

import (
	"hash/maphash"

	"github.com/permitgate/permitgate/internal/setting"
)

// hashed is the table of fixed partitions. It never changes, so needs no lock.
type hashed struct {
	partitions  []partition
	partitionOf func(key string) int
}

func newHashed(partitions int, c *config) *hashed {
	h := &hashed{partitions: make([]partition, partitions), partitionOf: c.partitioner}
	newGate := c.partitionMaker()
	for i := range h.partitions {
		h.partitions[i] = partition{gate: newGate(), index: i}
	}
	if h.partitionOf == nil {
		seed := maphash.MakeSeed()
		h.partitionOf = func(key string) int { return int(maphash.String(seed, key) % uint64(partitions)) }
	}
	return h
}

func (h *hashed) pin(key string) (*partition, error) {
	i := h.partitionOf(key)
	if i < 0 || i >= len(h.partitions) {
		return nil, setting.Invalid("the partitioner must return 0 to %d, got %d", len(h.partitions)-1, i)
	}
	return &h.partitions[i], nil
}

func (*hashed) unpin(*partition) {}

func (h *hashed) peek(key string) (PartitionSnapshot, error) {
	part, err := h.pin(key)
	if err != nil {
		return PartitionSnapshot{}, err
	}
	return PartitionSnapshot{Index: part.index, Snapshot: part.gate.Snapshot()}, nil
}

func (h *hashed) each(visit func(*partition)) {
	for i := range h.partitions {
		visit(&h.partitions[i])
	}
}
