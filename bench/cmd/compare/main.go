// Command compare runs every workload on permitgate, on its peers and on an
// earlier commit in interleaved rounds, prints the ratios of their throughput,
// and draws a chart.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/permitgate/permitgate/bench/internal/workload"
)

type settings struct {
	rounds               int
	budget               time.Duration
	shorten              int
	only, earlier, chart string
	probe, serve         bool
}

func main() {
	var s settings
	flag.IntVar(&s.rounds, "rounds", 11, "interleaved rounds of each workload")
	flag.DurationVar(&s.budget, "budget", 10*time.Second, "time after which a workload that has had 3 rounds gets no more")
	flag.IntVar(&s.shorten, "shorten", 1, "divide the operations in a round by this; on a busy machine, many short rounds give a steadier median")
	flag.StringVar(&s.only, "only", "", "run the workloads whose names match this regular expression")
	flag.StringVar(&s.earlier, "earlier", workload.Released, "the commit to run side by side, or '' for none")
	flag.StringVar(&s.chart, "chart", "", "draw the chart in this .svg or .png file")
	flag.BoolVar(&s.probe, "probe", true, "count the calls that hand-offs send to the actor, in a build of their own")
	flag.BoolVar(&s.serve, "serve", false, "run the sides that standard input asks for (how compare runs its other builds)")
	flag.Parse()
	if err := run(s); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func run(s settings) error {
	if s.serve {
		return serve(workload.All(), os.Stdin, os.Stdout)
	}
	if s.rounds < 1 {
		return fmt.Errorf("-rounds must be at least 1, got %d", s.rounds)
	}
	wanted, err := regexp.Compile(s.only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	workloads := slices.DeleteFunc(workload.All(), func(w workload.Workload) bool { return !wanted.MatchString(w.Name) })
	if len(workloads) == 0 {
		return fmt.Errorf("-only %q matches no workload", s.only)
	}

	results, err := measureAll(workloads, s)
	if err != nil {
		return err
	}

	fmt.Printf("\n%s %s/%s, GOMAXPROCS %d, medians of interleaved rounds\n\n",
		runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	fmt.Println(ratioTable(results))
	fmt.Print(sideTable(results))
	if s.chart == "" {
		return nil
	}
	return drawChart(chartRows, results, s.chart)
}

// measureAll starts the other builds that the workloads need, and measures them.
func measureAll(workloads []workload.Workload, s settings) (results []result, err error) {
	var earlier, probed *worker
	switch {
	case s.earlier == "" || !slices.ContainsFunc(workloads, comparesWithEarlier):
	case s.earlier == workload.Released && !inHistory(s.earlier):
		fmt.Fprintf(os.Stderr, "compare: going on without commit %s, which this checkout lacks\n", s.earlier)
	default:
		if earlier, err = startEarlier(s.earlier); err != nil {
			return nil, fmt.Errorf("-earlier %s: %w", s.earlier, err)
		}
		defer earlier.stop()
	}
	if s.probe && slices.ContainsFunc(workloads, func(w workload.Workload) bool { return w.Probed }) {
		if probed, err = startProbed(); err != nil {
			return nil, fmt.Errorf("-probe: %w", err)
		}
		defer probed.stop()
	}
	for _, w := range workloads {
		if s.shorten > 1 && !w.Fixed {
			w.Ops = max(1, w.Ops/s.shorten)
		}
		results = append(results, measure(withProbes(withEarlier(w, s.earlier, earlier), probed), s.rounds, s.budget, os.Stderr))
	}
	return results, nil
}
