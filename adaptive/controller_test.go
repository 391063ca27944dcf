package adaptive

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// torment feeds c runs of arbitrary samples, and checks it after each sample.
func torment(t *rapid.T, c *controller) {
	durations := rapid.SliceOfN(rapid.OneOf(rapid.Int64(), rapid.Int64Range(0, int64(time.Second))), 1, 3)
	for range rapid.IntRange(0, 12).Draw(t, "runs") {
		s := sample{weight: rapid.Int64Min(1).Draw(t, "weight"), full: rapid.Bool().Draw(t, "full")}
		s.active = max(s.weight, rapid.OneOf(rapid.Int64Min(1), rapid.Just(c.limit)).Draw(t, "active"))
		s.late = rapid.Bool().Draw(t, "late")
		took := durations.Draw(t, "durations")
		dropEvery := rapid.SampledFrom([]int{1, 2, 9, math.MaxInt}).Draw(t, "drop every")
		cancelled := rapid.IntRange(0, 9).Draw(t, "cancelled") == 9
		for i := range rapid.SampledFrom([]int{1, 30, 300}).Draw(t, "calls") {
			s.took, s.dropped = time.Duration(took[i%len(took)]), (i+1)%dropEvery == 0
			if cancelled {
				c.abandon(s, s.dropped)
			} else {
				c.observe(s)
			}
			if c.limit < c.least || c.limit > c.most {
				t.Fatalf("the limit is out of bounds: %+v", *c)
			}
		}
		if state := fmt.Sprint(*c); strings.Contains(state, "NaN") || strings.Contains(state, "Inf") {
			t.Fatalf("the state is not finite: %+v", *c)
		}
	}
}

func TestTheLimitStaysWithinItsBoundsAndTheStateFinite(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		least := rapid.Int64Min(1).Draw(t, "least")
		most := rapid.Int64Min(least).Draw(t, "most")
		c := newController(least, most, rapid.Int64Range(least, most).Draw(t, "first"))
		torment(t, &c)
	})
}

func TestNoHistoryKeepsTheLimitFromFindingTheKnee(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newController(1, 1000, rapid.Int64Range(1, 1000).Draw(t, "first"))
		torment(t, &c)
		knee := rapid.Int64Range(1, 100).Draw(t, "knee")
		const patience, stay = 200_000, 2000 // calls
		near := 0
		for calls := 0; near < stay; calls++ {
			if calls == patience {
				t.Fatalf("the limit has not settled: %+v", c)
			}
			took := time.Millisecond * time.Duration(max(c.limit, knee)) / time.Duration(knee)
			c.observe(sample{took: took, weight: 1, active: c.limit, full: true})
			if near++; c.limit < knee*2/3 || c.limit > knee*3/2+1 {
				near = 0
			}
		}
	})
}

func TestNoHistoryKeepsTheLimitUpThroughAnOutage(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newController(1, 1000, rapid.Int64Range(1, 1000).Draw(t, "first"))
		torment(t, &c)
		for calls := 0; c.limit > 1; calls++ {
			if calls == 20_000 {
				t.Fatalf("the limit has not fallen: %+v", c)
			}
			c.observe(sample{took: time.Second, weight: 1, active: c.limit, full: true, dropped: true})
		}
	})
}

func TestAMisledProbeIsSoonRepeatedWhileNobodyWaitsAndMostCallsAreRefused(t *testing.T) {
	const callers, workers = 60, 15
	c := newController(1, 1000, callers+4)
	round := func(successes func(active int64) int64) {
		active := min(callers, c.limit)
		for i := range active {
			dropped := i*successes(active)%active >= successes(active) // evenly spread, so no collapse
			c.observe(sample{took: time.Millisecond, weight: 1, active: active, full: active < callers, dropped: dropped})
		}
	}
	for c.reason != ReasonDemand {
		round(func(active int64) int64 { return active * workers / callers }) // as if the load made no difference
	}
	for rounds := 0; c.limit > 2*workers; rounds++ {
		if rounds == 30 {
			t.Fatalf("the limit has not fallen: %+v", c)
		}
		round(func(int64) int64 { return workers })
	}
}
