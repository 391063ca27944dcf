package limitertest

import (
	"sync"

	"github.com/permitgate/permitgate"
)

var shrinking = []promise{
	{"AShrinkGivesBackTheRestAndNeverGrows", func(t *trial) {
		t.start(Settings{})
		permit := t.hold(weighing(Capacity))
		permit.Shrink(3)
		t.hold(weighing(1))
		for _, weight := range []int64{3, Capacity, 1 << 62, -1} {
			permit.Shrink(weight)
			t.wantLevels(Capacity, 0)
		}
		permit.Shrink(2)
		t.wantLevels(3, 0)
		permit.Release()
		t.wantLevels(1, 0)
		permit.Shrink(0)
		t.wantLevels(1, 0)
	}},

	{"APermitShrunkToNothingFreesNobodyElsesUnits", func(t *trial) {
		t.start(Settings{})
		work, permit, err := permitgate.Acquire(t.Context(), t.limiter, weighing(2))
		t.wantError(err, nil)
		permit.Shrink(0)
		t.wantLevels(0, 0)
		t.wantError(work.Err(), nil)
		t.hold(weighing(3))
		permit.Release()
		t.wantLevels(3, 0)
	}},

	{"ShrinksThatRaceWithTheReleaseReturnEachUnitOnce", func(t *trial) {
		t.start(Settings{})
		t.hold(weighing(1))
		for range 200 {
			_, permit, err := permitgate.Acquire(t.Context(), t.limiter, weighing(3))
			t.wantError(err, nil)
			var racers sync.WaitGroup
			racers.Go(func() { permit.Shrink(2) })
			racers.Go(permit.Release)
			racers.Go(func() { permit.Shrink(1) })
			racers.Wait()
			t.wantLevels(1, 0)
		}
	}},
}

var shrinkingWithAQueue = []promise{
	{"AShrinkServesWaiters", func(t *trial) {
		t.start(Settings{QueueCapacity: 1})
		permit := t.hold(weighing(Capacity))
		result := t.enqueue(t.Context(), weighing(3))
		permit.Shrink(1)
		t.wantError(result(), nil)
		t.wantLevels(1, 0)
	}},

	{"AShrinkShowsInTrackingAndLeavesTheEventsBalanced", func(t *trial) {
		events := t.startObserved(Settings{Tracking: true})
		permit := t.hold(weighing(3))
		permit.Shrink(1)
		t.hold(weighing(2))
		t.wantHolders(1, 2)
		permit.Release()
		t.wantHolders(2)
		events.want(permitgate.AdmitEvent{Weight: 3, Key: key}, permitgate.AdmitEvent{Weight: 2, Key: key}, permitgate.ReleaseEvent{Weight: 3, Key: key})
	}},
}
