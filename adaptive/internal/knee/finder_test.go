package knee

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestNoHistoryKeepsTheFinderFromTheKnee(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := New(1, 1000, float64(rapid.IntRange(1, 1000).Draw(t, "first")), 1, rapid.Bool().Draw(t, "upwards"))
		for range rapid.IntRange(0, 8).Draw(t, "runs") {
			cost := math.Exp(rapid.Float64Range(-10, 10).Draw(t, "level"))
			dropEvery := rapid.SampledFrom([]int{1, 2, 9, math.MaxInt}).Draw(t, "drop every")
			for i := range rapid.SampledFrom([]int{1, 30, 300}).Draw(t, "calls") {
				f.Observe(Sample{Took: time.Millisecond, Cost: cost, Weight: 1, Active: f.Limit, Full: true, Dropped: (i+1)%dropEvery == 0})
			}
		}
		knee := float64(rapid.IntRange(1, 100).Draw(t, "knee"))
		const patience, stay = 200_000, 1000 // calls
		for calls, near := 0, 0; near < stay; calls++ {
			if calls == patience || f.Limit < 1 || f.Limit > 1000 {
				t.Fatalf("the limit has not settled: %+v", f)
			}
			f.Observe(Sample{Took: time.Millisecond, Cost: max(f.Limit/knee, 1), Weight: 1, Active: f.Limit, Full: true})
			if near++; f.Limit < knee/2 || f.Limit > 2*knee+1 {
				near = 0
			}
		}
	})
}

func TestALimitAtWhichMostCallsFailNeedsNoProofAgainstIt(t *testing.T) {
	const room = 4 // beyond which the backend refuses calls
	f := New(1, 1000, 16, 1, false)
	for calls, successes := 0, 0.0; calls < 400; calls++ {
		successes += min(room/f.Limit, 1)
		s := Sample{Took: time.Millisecond, Cost: 1, Weight: 1, Active: f.Limit, Full: true}
		if successes >= 1 {
			successes--
		} else {
			s.Cost, s.Dropped = 2, true
		}
		if f.Observe(s); calls > 50 && f.Limit >= 16 {
			t.Fatalf("after %d calls the limit is back at %v", calls, f.Limit)
		}
	}
}
