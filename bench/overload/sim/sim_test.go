package sim_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bench/overload/sim"
)

func TestGoodputAtAFixedLimitIsWhatTheCurveSays(t *testing.T) {
	for _, c := range []struct {
		limit int64
		curve sim.Curve
		pool  bool
		want  float64
	}{
		{4, nil, false, 0.5}, {8, nil, false, 1}, {24, nil, false, 1 / 1.5}, {24, nil, true, 1},
		{24, sim.Plateau, false, 1}, {8, sim.SoftKnee, false, 0.79},
	} {
		s := sim.Steady("", 8, 100*time.Millisecond, 2, 30*time.Second)
		s.Curve, s.Pool, s.Deadline, s.Phases = c.curve, c.pool, 0, s.Phases[1:]
		got := s.Score(s.Run(t, 1, gate(t, c.limit))).Goodput
		if math.Abs(got-c.want) > 0.04 {
			t.Errorf("%+v: goodput is %.3f", c, got)
		}
	}
}

func TestASeedRepeatsARun(t *testing.T) {
	s := sim.Steady("", 4, 100*time.Millisecond, 2, 5*time.Second)
	first := s.Run(t, 1, gate(t, 6))
	if !slices.Equal(first, s.Run(t, 1, gate(t, 6))) || slices.Equal(first, s.Run(t, 2, gate(t, 6))) {
		t.Error("runs must be equal if and only if their seeds are")
	}
}

func gate(t *testing.T, capacity int64) func() permitgate.Limiter {
	return func() permitgate.Limiter {
		g, err := permitgate.New(capacity, permitgate.WithQueueCapacity(8))
		if err != nil {
			t.Error(err)
		}
		return g
	}
}
