package overload

import (
	"cmp"
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/permitgate/permitgate/bench/overload/sim"
)

var withPeers = flag.Bool("peers", true, "include the peers and the best fixed limit in a report")

func TestReportAdaptive(t *testing.T) {
	needReport(t)
	t.Run("standard", func(t *testing.T) { compare(t, sim.Standard(), *seeds) })
	t.Run("further", func(t *testing.T) { compare(t, sim.Further(), 1) })
	t.Run("unseen", func(t *testing.T) { compare(t, sim.Unseen(), 1) })
}

// compare prints each contender's goodput in each scenario.
func compare(t *testing.T, scenarios []sim.Scenario, peerSeeds int) {
	type row struct {
		name     string
		goodputs []float64
		ours     sim.Score
	}
	rows := inParallel(t, scenarios, nameOf, func(t *testing.T, s sim.Scenario) row {
		r := row{name: s.Name, ours: meanScore(t, s, Adaptive, *seeds)}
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
	printHeader(append(header, Adaptive.Name, "Its latency: median, p99")...)
	means, worst := make([]float64, len(rows[0].goodputs)), slices.Clone(rows[0].goodputs)
	for _, r := range rows {
		printRow(r.name, shares(r.goodputs), latencies(r.ours))
		for i, goodput := range r.goodputs {
			means[i], worst[i] = means[i]+goodput/float64(len(rows)), min(worst[i], goodput)
		}
	}
	printRow("**Mean**", shares(means), "")
	printRow("**Worst**", shares(worst), "")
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
	}
	return best
}
