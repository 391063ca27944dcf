package overload

import (
	"fmt"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bench/overload/sim"
)

// A rig is a backend behind a shedding gate of just its size.
type rig struct {
	workers int
	service time.Duration
	calls   int // about how many the backend can answer in a steady run
}

func (r rig) String() string { return fmt.Sprintf("%d workers, %v", r.workers, r.service) }

func (r rig) holds(n float64) time.Duration { return time.Duration(n * float64(r.service)) }

// steady starts from idle, so the switch to shedding is part of what is scored.
func (r rig) steady(load float64) sim.Scenario {
	s := sim.Steady("", r.workers, r.service, load, r.holds(max(300, float64(r.calls/r.workers))))
	s.Phases = s.Phases[1:]
	return s
}

func (r rig) run(t *testing.T, s sim.Scenario) []sim.Call { return s.Run(t, 1, Fixed(r.workers).New) }

func (r rig) underLoad(t *testing.T, load, sigma float64) sim.Score {
	s := r.steady(load)
	if s.Service.Sigma = sigma; sigma > 1 {
		s.Deadline = r.holds(50)
	}
	return s.Score(r.run(t, s))
}

// inBursts returns the share of calls that are lost, with four bursts of that many
// times the capacity over that load. Deadlines leave time to serve them.
func (r rig) inBursts(t *testing.T, size int, load float64) float64 {
	s := r.steady(load)
	every := r.holds(2 * float64(size+10) / (1 - load))
	s.Deadline, s.Phases[0] = every, sim.Phase{For: 4 * every, Load: load, Burst: size * r.workers, BurstEvery: every}
	return 1 - s.Score(r.run(t, s)).Goodput
}

// withoutDeadlines returns the longest time to any answer, in holds, and the share
// of urgent calls that are lost, when a tenth of a 3x load is urgent.
func (r rig) withoutDeadlines(t *testing.T) (longest, urgentLost float64) {
	s := r.steady(3)
	s.Deadline, s.Urgent = 0, 0.1
	var urgent, lost float64
	for _, c := range r.run(t, s) {
		longest = max(longest, float64(c.Latency)/float64(r.service))
		if c.Priority == permitgate.PriorityHigh {
			urgent++
			if !c.Good {
				lost++
			}
		}
	}
	return longest, lost / urgent
}

var quickRig = rig{workers: 8, service: 100 * time.Millisecond}

func TestSheddingAnswersNearlyAllThatCanBeAnsweredAndPromptly(t *testing.T) {
	for load, median := range map[float64]float64{0.95: 2, 2: 1.5, 10: 1.5} {
		score := quickRig.underLoad(t, load, 0.5)
		atLeast(t, fmt.Sprintf("goodput at %gx", load), score.Goodput, 0.97)
		atMost(t, fmt.Sprintf("median latency at %gx", load), score.Median, median)
	}
}

func TestSheddingServesABurstWhole(t *testing.T) {
	atMost(t, "the share lost", quickRig.inBursts(t, 30, 0), 0)
}

func TestSheddingAnswersEverybodyAndSparesUrgentCalls(t *testing.T) {
	longest, urgentLost := quickRig.withoutDeadlines(t)
	atMost(t, "the longest wait in holds", longest, 100)
	atMost(t, "the share of urgent calls lost", urgentLost, 0.01)
}

func TestReportShedding(t *testing.T) {
	needReport(t)
	const ms, calls = time.Millisecond, 8000
	rigs := []rig{
		{1, 100 * ms, calls}, {2, 100 * ms, calls}, {4, 100 * ms, calls}, {8, 100 * ms, calls}, {16, 100 * ms, calls},
		{50, 5 * ms, calls}, {50, 100 * ms, calls}, {50, time.Second, calls}, {200, 100 * ms, calls},
	}
	rows := inParallel(t, rigs, rig.String, func(t *testing.T, r rig) []string {
		row := []string{r.String()}
		for _, c := range [][2]float64{{0.95, 0.5}, {1, 0.5}, {1.2, 0.5}, {2, 0.5}, {10, 0.5}, {2, 1.5}} {
			score := r.underLoad(t, c[0], c[1])
			row = append(row, fmt.Sprintf("%.3f (%.2f)", score.Goodput, score.Median))
		}
		longest, urgentLost := r.withoutDeadlines(t)
		return append(row, percent(r.inBursts(t, 30, 0)), percent(r.inBursts(t, 30, 0.1)), percent(r.inBursts(t, 30, 0.5)),
			fmt.Sprintf("%.0f", longest), percent(urgentLost))
	})
	printHeader("Backend", "0.95x", "1x", "1.2x", "2x", "10x", "2x, heavy tail",
		"Bursts: lost", "over 0.1x", "over 0.5x", "Longest answer, holds", "Urgent lost")
	for _, row := range rows {
		printRow(row...)
	}
}

func percent(x float64) string { return fmt.Sprintf("%.2f%%", 100*x) }
