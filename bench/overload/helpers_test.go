package overload

import (
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/bench/overload/sim"
)

var (
	report = flag.Bool("report", false, "run the long simulations, and print their tables")
	shared = flag.Bool("shared", false, "give the self-tuning limit WithSharedBackend in every simulation")
	seeds  = flag.Int("seeds", 10, "runs of each scenario in a report")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // a goroutine and a context for each of millions of calls
	if flag.Parse(); *shared {
		Adaptive.New = func() permitgate.Limiter { return must(adaptive.New(adaptive.WithSharedBackend())) }
	}
	os.Exit(m.Run())
}

func needReport(t *testing.T) {
	if !*report {
		t.Skip("takes minutes; run with -report")
	}
}

// meanScore averages the scores of seeds 1 to n.
func meanScore(t *testing.T, s sim.Scenario, c Contender, n int) sim.Score {
	scores := make([]sim.Score, n)
	for i := range scores {
		scores[i] = s.Score(s.Run(t, uint64(i+1), c.New))
	}
	return meanOf(scores)
}

func meanOf(scores []sim.Score) (mean sim.Score) {
	n := float64(len(scores))
	for _, score := range scores {
		mean.Goodput += score.Goodput / n
		mean.Median += score.Median / n
		mean.P99 += score.P99 / n
		mean.Refused += score.Refused / n
	}
	return mean
}

// inParallel runs a subtest for each item, and returns their results in order.
func inParallel[Item, Result any](t *testing.T, items []Item, name func(Item) string, run func(*testing.T, Item) Result) []Result {
	results := make([]Result, len(items))
	t.Run("each", func(t *testing.T) {
		for i, item := range items {
			t.Run(name(item), func(t *testing.T) {
				t.Parallel()
				results[i] = run(t, item)
			})
		}
	})
	return results
}

func nameOf(s sim.Scenario) string { return s.Name }

func printHeader(cells ...string) {
	fmt.Println()
	printRow(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

func printRow(cells ...string) { fmt.Println("|", strings.Join(cells, " | "), "|") }

func share(x float64) string { return fmt.Sprintf("%.2f", x) }

func latencies(s sim.Score) string { return fmt.Sprintf("%.2f, %.2f", s.Median, s.P99) }

func atLeast(t *testing.T, what string, got, least float64) {
	t.Helper()
	if !(got >= least) {
		t.Errorf("%s is %.3f, want at least %g", what, got, least)
	}
}

func atMost(t *testing.T, what string, got, most float64) {
	t.Helper()
	if !(got <= most) {
		t.Errorf("%s is %.3f, want at most %g", what, got, most)
	}
}
