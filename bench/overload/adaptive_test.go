package overload

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bench/overload/sim"
)

var withPeers = flag.Bool("peers", true, "include the peers and the best fixed limit in a report")

// small is a scenario that is quick to run: 12 workers for 400 service times.
func small(load float64) sim.Scenario {
	s := sim.Steady("", 12, 100*time.Millisecond, load, 40*time.Second)
	s.Phases[0].For = 10 * time.Second
	return s
}

func TestAdaptiveKeepsGoodputHighAndLatencyLowUnderOverload(t *testing.T) {
	for _, curve := range []sim.Curve{sim.SharpKnee, sim.Plateau} {
		s := small(2)
		s.Curve = curve
		score := meanScore(t, s, Adaptive, 2)
		atLeast(t, "goodput", score.Goodput, 0.9)
		atMost(t, "median latency", score.Median, 1.9)
	}
	atMost(t, "goodput with no limit", meanScore(t, small(2), NoLimit, 1).Goodput, 0.1)
}

func TestAdaptiveStaysOutOfTheWayAtHalfLoad(t *testing.T) {
	s := small(0.5)
	s.Workers = 40
	score := meanScore(t, s, Adaptive, 1)
	atMost(t, "the share refused", score.Refused, 0.005)
	atMost(t, "median latency", score.Median, 1.1)
	atMost(t, "p99 latency", score.P99, 1.2)
}

func TestAdaptiveDoesAsWellAsNoLimitWhenDeadlinesAreTooShort(t *testing.T) {
	s := small(0.5)
	s.Workers, s.Deadline = 40, 77*time.Millisecond
	atLeast(t, "goodput", meanScore(t, s, Adaptive, 1).Goodput, 0.9*meanScore(t, s, NoLimit, 1).Goodput)
}

// When nine calls in ten fail anyway, chance often makes a cut look like a cure. And a test
// that took its callers from the head of the queue would never see one succeed.
func TestAdaptiveDoesNotKeepALimitForCallsThatMostlyFailAnyway(t *testing.T) {
	s := small(0.5)
	s.Workers, s.Deadline = 50, 47*time.Millisecond
	s.Phases[0].For, s.Phases[1].For = 15*time.Second, 5*time.Second
	for seed := range uint64(12) {
		atMost(t, fmt.Sprint("the share refused on seed ", seed+1), s.Score(s.Run(t, seed+1, Adaptive.New)).Refused, 0.2)
	}
}

func TestAdaptiveRecoversABackendThatWorksOnAfterTimeouts(t *testing.T) {
	s := small(0.9)
	s.Workers, s.Abandon, s.Deadline, s.Phases[1].Workers = 32, true, 400*time.Millisecond, 8
	atLeast(t, "goodput", meanScore(t, s, Adaptive, 2).Goodput, 0.65)
}

func TestEveryContenderAnswersALightLoad(t *testing.T) {
	for _, c := range append([]Contender{NoLimit, Fixed(12), Adaptive}, Peers...) {
		atLeast(t, c.Name+"'s goodput", meanScore(t, small(0.1), c, 1).Goodput, 0.95)
	}
}

func TestReportAdaptive(t *testing.T) {
	needReport(t)
	t.Run("standard", func(t *testing.T) { compare(t, sim.Standard(), min(*seeds, 5)) })
	t.Run("further", func(t *testing.T) { compare(t, sim.Further(), 1) })
	t.Run("unseen", func(t *testing.T) { compare(t, sim.Unseen(), 1) })
}

// compare prints each contender's goodput in each scenario.
func compare(t *testing.T, scenarios []sim.Scenario, peerSeeds int) {
	type row struct {
		name     string
		goodputs []float64
		ours     sim.Score
		worst    float64 // of our goodputs
	}
	rows := inParallel(t, scenarios, nameOf, func(t *testing.T, s sim.Scenario) row {
		r := row{name: s.Name, worst: 1}
		var scores []sim.Score
		for seed := range uint64(*seeds) {
			scores = append(scores, s.Score(s.Run(t, seed+1, Adaptive.New)))
			r.worst = min(r.worst, scores[seed].Goodput)
		}
		r.ours = meanOf(scores)
		if *withPeers {
			r.goodputs = append(r.goodputs, bestFixed(t, s))
			for _, peer := range Peers {
				r.goodputs = append(r.goodputs, meanScore(t, s, peer, peerSeeds).Goodput)
			}
		}
		r.goodputs = append(r.goodputs, r.ours.Goodput)
		return r
	})
	rows = slices.DeleteFunc(rows, func(r row) bool { return r.name == "" }) // left out by -run
	if len(rows) == 0 {
		return
	}

	header := []string{"Scenario"}
	if *withPeers {
		header = append(header, "Best fixed")
		for _, peer := range Peers {
			header = append(header, peer.Name)
		}
	}
	printHeader(append(header, Adaptive.Name, "Its worst seed", "Its latency: median, p99")...)
	means, worst := make([]float64, len(rows[0].goodputs)), slices.Clone(rows[0].goodputs)
	for _, r := range rows {
		printRow(r.name, shares(r.goodputs), share(r.worst), latencies(r.ours))
		for i, goodput := range r.goodputs {
			means[i], worst[i] = means[i]+goodput/float64(len(rows)), min(worst[i], goodput)
		}
	}
	printRow("**Mean**", shares(means), "", "")
	printRow("**Worst**", shares(worst), "", "")
}

func shares(values []float64) string {
	var cells []string
	for _, x := range values {
		cells = append(cells, share(x))
	}
	return strings.Join(cells, " | ")
}

// bestFixed tries the number of workers, and other sizes where that changes or the
// knee is not sharp, on the first seed.
func bestFixed(t *testing.T, s sim.Scenario) (best float64) {
	sizes := []int{s.Workers}
	for _, p := range s.Phases {
		sizes = append(sizes, cmp.Or(p.Workers, s.Workers))
	}
	if fewest, most := slices.Min(sizes), slices.Max(sizes); fewest < most {
		sizes = append(sizes, (fewest+most)/2, (fewest+3*most)/4)
	} else if s.Curve != nil {
		sizes = append(sizes, 3*most)
	}
	for _, size := range slices.Compact(slices.Sorted(slices.Values(sizes))) {
		best = max(best, meanScore(t, s, Fixed(size), 1).Goodput)
		if s.Abandon { // a long queue uses up the deadline
			best = max(best, meanScore(t, s, Fixed(size, permitgate.WithQueueCapacity(size)), 1).Goodput)
		}
	}
	return best
}
