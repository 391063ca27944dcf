package workload

import (
	"math"
	"slices"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The sides panic on a wrong outcome, so a small run checks that each does its job.
func TestEverySideRunsAndEveryComparisonHasItsSides(t *testing.T) {
	for _, w := range All() {
		var names []string
		for _, side := range w.Sides {
			names = append(names, side.Name)
			if side.Name == "10000" || side.Name == "100000" {
				continue // the same code, with more goroutines than the race detector likes
			}
			if sample := side.Run(100); math.IsNaN(sample.NsPerOp) || math.IsInf(sample.NsPerOp, 0) {
				t.Errorf("%s, %s: %+v", w.Name, side.Name, sample)
			}
		}
		for _, c := range w.Comparisons {
			if !slices.Contains(names, c.Ours) || c.Peer != Earlier && !slices.Contains(names, c.Peer) {
				t.Errorf("%s compares %s with %s, and has the sides %v", w.Name, c.Ours, c.Peer, names)
			}
		}
	}
}
