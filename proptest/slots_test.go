package proptest_test

import (
	"testing"

	"github.com/permitgate/permitgate/proptest"
)

func TestTheExamplesSlotsFollowTheRules(t *testing.T) { checkSlots(t) }

func TestACancelledWaiterLeavesItsTurnToTheNext(t *testing.T) {
	proptest.Replay(t, subject, `
		new 1 bypass=0
		acquire #1 1
		acquire #2 1
		acquire #3 1
		cancel #2
		release #1 // wakes #3`)
}
