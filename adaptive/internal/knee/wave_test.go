package knee

import (
	"math"
	"testing"
	"time"
)

// runInStep loads one backend through the finders for ten minutes, and returns where each settles.
func runInStep(knee float64, firstLimits ...float64) (settled []float64) {
	const call = 100 * time.Millisecond
	finders := make([]Finder, len(firstLimits))
	for i, first := range firstLimits {
		finders[i] = New(1, 1000, first, 1, true)
		finders[i].InStep()
	}
	for wall := time.Hour; wall < time.Hour+10*time.Minute; wall += call {
		var load float64
		for i := range finders {
			finders[i].Tick(wall, call, 1)
			load += finders[i].Limit
		}
		for i := range finders {
			f := &finders[i]
			for range int(f.Limit) {
				f.Observe(Sample{Ended: wall + call, Took: call, Cost: max(load/knee, 1), Weight: 1, Active: f.Limit, Full: true})
			}
		}
	}
	for i := range finders {
		settled = append(settled, finders[i].Settled())
	}
	return settled
}

func TestFindersInStepDivideTheKneeEvenlyWhereverTheyStart(t *testing.T) {
	for _, first := range [][]float64{{2, 2, 2, 2}, {100, 100, 100, 100}, {2, 10, 40, 200}} {
		for _, limit := range runInStep(100, first...) {
			if math.Abs(limit-25) > 5 {
				t.Errorf("from %v, one of four settles at %.1f of a knee of 100", first, limit)
			}
		}
	}
}

func TestTheBeatIsLongEnoughForSlowCalls(t *testing.T) {
	for typical, want := range map[time.Duration]time.Duration{
		time.Millisecond: time.Second, 300 * time.Millisecond: time.Second, time.Second: 4 * time.Second, 2 * time.Second: 16 * time.Second,
	} {
		f := New(1, 1000, 10, 1, true)
		f.InStep()
		if f.Tick(time.Hour, typical, 1); f.wave.beat != want {
			t.Errorf("calls of %v have a beat of %v, want %v", typical, f.wave.beat, want)
		}
	}
}
