package twopc_test

import (
	"runtime"
	"strconv"
	"testing"
)

func TestMemoryFollowsTheSlotsTakenAndNotTheirPeak(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const peak = 50_000
	b := newBudget(t, peak)
	before := heap()
	for i := range peak {
		admit(t, b, strconv.Itoa(i))
	}
	for i := 1; i < peak; i++ {
		if !b.Release(strconv.Itoa(i)) {
			t.Fatalf("the slot of %d was lost", i)
		}
	}
	if grown := heap() - before; grown > 64<<10 {
		t.Errorf("one slot keeps %d bytes", grown)
	}
	wantState(t, b, peak, 1)
}
