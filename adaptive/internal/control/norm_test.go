package control

import (
	"math"
	"testing"
	"time"
)

func TestFailuresThatAreNoticedInBatchesCountAsMuchAsSuccesses(t *testing.T) {
	n := newNorm()
	n.succeeding.value = 0.1
	for now := time.Duration(0); now < time.Minute; now += 40 * ms {
		n.succeeding.learn(&n, now, true)
		for range 9 {
			n.succeeding.learn(&n, now+20*ms, false)
		}
	}
	if got := n.succeeding.value; math.Abs(got-0.1) > 0.02 {
		t.Errorf("one call in ten succeeds, but the norm is %.2f", got)
	}
}
