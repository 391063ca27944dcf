// Command compare runs every workload on permitgate and its peers in
// interleaved rounds, prints the ratios of their throughput, and draws a chart.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"

	"github.com/permitgate/permitgate/bench/internal/workload"
)

func main() {
	rounds := flag.Int("rounds", 15, "interleaved rounds of each workload")
	only := flag.String("only", "", "run the workloads whose names match this regular expression")
	chart := flag.String("chart", "", "draw the chart in this .svg or .png file")
	flag.Parse()
	if err := run(*rounds, *only, *chart); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func run(rounds int, only, chart string) error {
	if rounds < 1 {
		return fmt.Errorf("-rounds must be at least 1, got %d", rounds)
	}
	wanted, err := regexp.Compile(only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	var results []result
	for _, w := range workload.All() {
		if wanted.MatchString(w.Name) {
			results = append(results, measure(w, rounds, os.Stderr))
		}
	}
	if len(results) == 0 {
		return fmt.Errorf("-only %q matches no workload", only)
	}

	fmt.Printf("\n%s %s/%s, GOMAXPROCS %d, medians of %d interleaved rounds\n\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0), rounds)
	fmt.Println(ratioTable(results))
	fmt.Print(sideTable(results))
	if chart == "" {
		return nil
	}
	return drawChart(results, chart)
}
