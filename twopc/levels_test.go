package twopc_test

import (
	"testing"

	"github.com/permitgate/permitgate"
)

func TestLevelsCountAdoptedSlotsAboveTheCapacity(t *testing.T) {
	b := newBudget(t, 2)
	admit(t, b, "a", "b")
	b.Adopt("old", 0)
	if got, want := permitgate.Leveler(b).Levels(), (permitgate.Levels{Capacity: 2, Active: 3}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
