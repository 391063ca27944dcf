package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/permitgate/permitgate/bench/internal/workload"
)

// A result is a workload's samples, by side and then by round.
type result struct {
	workload.Workload
	samples map[string][]workload.Sample
}

// fewestRounds is as far as the budget can cut a workload short.
const fewestRounds = 3

// measure runs each side once per round, starting with a different one each
// time, so that the machine's drift falls on all alike. It begins no round once
// the budget is spent.
func measure(w workload.Workload, rounds int, budget time.Duration, progress io.Writer) result {
	r := result{w, map[string][]workload.Sample{}}
	fmt.Fprintf(progress, "%-28s", w.Name)
	start := time.Now()
	for round := range rounds {
		if round >= fewestRounds && time.Since(start) >= budget {
			break
		}
		for i := range w.Sides {
			side := w.Sides[(round+i)%len(w.Sides)]
			runtime.GC()
			r.samples[side.Name] = append(r.samples[side.Name], side.Run(w.Ops))
		}
		fmt.Fprint(progress, ".")
	}
	fmt.Fprintf(progress, " %.0f s\n", time.Since(start).Seconds())
	return r
}

// A spread is a median and the quartiles around it.
type spread struct{ low, median, high float64 }

func spreadOf(values []float64) spread {
	sorted := slices.Sorted(slices.Values(values))
	last := len(sorted) - 1
	return spread{sorted[last/4], (sorted[last/2] + sorted[(last+1)/2]) / 2, sorted[last-last/4]}
}

// ratio divides the throughputs round by round.
func (r result) ratio(c workload.Comparison) spread {
	var ratios []float64
	for round, ours := range r.samples[c.Ours] {
		ratios = append(ratios, r.samples[c.Peer][round].NsPerOp/ours.NsPerOp)
	}
	return spreadOf(ratios)
}

func (r result) median(side string, figure func(workload.Sample) float64) float64 {
	var values []float64
	for _, sample := range r.samples[side] {
		values = append(values, figure(sample))
	}
	return spreadOf(values).median
}
