package twopc_test

import (
	"strconv"
	"testing"

	"github.com/permitgate/permitgate/internal/testsupport/heaptest"
)

func TestMemoryFollowsTheSlotsTakenAndNotTheirPeak(t *testing.T) {
	const peak = 50_000
	b := newBudget(t, peak)
	before := heaptest.Live()
	for i := range peak {
		admit(t, b, strconv.Itoa(i))
	}
	for i := 1; i < peak; i++ {
		if !b.Release(strconv.Itoa(i)) {
			t.Fatalf("the slot of %d was lost", i)
		}
	}
	if grown := heaptest.Live() - before; grown > 64<<10 {
		t.Errorf("one slot keeps %.0f bytes", grown)
	}
	wantState(t, b, peak, 1)
}
