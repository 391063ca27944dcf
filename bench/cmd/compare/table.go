package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/permitgate/permitgate/bench/internal/workload"
)

func ratioTable(results []result) string {
	rows := []string{"workload\tthroughput of\tover\tratio\tquartiles\trounds\ttarget"}
	for _, r := range results {
		for _, c := range r.Comparisons {
			ratio := r.ratio(c)
			rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%.2f\t%.2f-%.2f\t%d\t%s",
				r.Name, c.Ours, c.Peer, ratio.median, ratio.low, ratio.high, len(r.samples[c.Ours]), verdict(ratio.median, c.Target)))
		}
	}
	return align(rows)
}

func verdict(ratio, target float64) string {
	switch {
	case target == 0:
		return ""
	case ratio < target:
		return fmt.Sprintf("%.2f MISSED", target)
	}
	return fmt.Sprintf("%.2f met", target)
}

func sideTable(results []result) string {
	rows := []string{"workload\tside\tns/op\tallocs/op\t"}
	for _, r := range results {
		for _, side := range r.Sides {
			row := fmt.Sprintf("%s\t%s\t%.1f\t%.3f\t", r.Name, side.Name,
				r.median(side.Name, func(s workload.Sample) float64 { return s.NsPerOp }),
				r.median(side.Name, func(s workload.Sample) float64 { return s.AllocsPerOp }))
			for _, unit := range slices.Sorted(maps.Keys(r.samples[side.Name][0].Extra)) {
				row += fmt.Sprintf("%s=%s ", unit, figure(r.median(side.Name, func(s workload.Sample) float64 { return s.Extra[unit] })))
			}
			rows = append(rows, row)
		}
	}
	return align(rows)
}

func figure(value float64) string {
	if value < 10 {
		return fmt.Sprintf("%.3f", value)
	}
	return fmt.Sprintf("%.1f", value)
}

func align(rows []string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(rows, "\n"))
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String()
}
