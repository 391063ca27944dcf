package main

import (
	"fmt"
	"io"
	"time"
)

// A row is one policy's line in the table.
type row struct {
	policy string
	result
	queries int // that the backend accepted
}

func printIntroduction(out io.Writer, s settings) {
	fmt.Fprintf(out, `Backend: simulated. It runs queries %d at a time, %v each: %.0f a second.
         Queries wait in line, and run even if their client has left.
Clients: about %.0f HTTP requests a second for %v. Each gives up after %v.
         One in %d is urgent, and goes first wherever there is a queue.

`, s.capacity, queryTime, s.throughput(), s.rate(), s.duration, deadline, urgentEvery)
	for _, p := range policies {
		fmt.Fprintf(out, "%-12s  %s\n", p.name, p.summary)
	}
	fmt.Fprintln(out)
}

func printTable(out io.Writer, rows []row) {
	const line = "%-12s  %8v  %6v  %7v  %8v  %6v  %8v  %8v\n"
	fmt.Fprintf(out, "\n"+line, "", "useful/s", "urgent", "refused", "timeouts", "wasted", "p50", "p99")
	for _, r := range rows {
		perSecond := fmt.Sprintf("%.0f", float64(len(r.useful))/r.elapsed.Seconds())
		urgent := fmt.Sprintf("%d%%", 100*r.urgentUseful/r.urgent)
		fmt.Fprintf(out, line, r.policy, perSecond, urgent, r.refused, r.timedOut, r.queries-len(r.useful),
			percentile(r.useful, 50), percentile(r.useful, 99))
	}
	fmt.Fprint(out, `
useful/s: successes within the deadline, per second.
urgent:   the share of the urgent requests that were such successes.
refused:  503 replies.
timeouts: clients that gave up. wasted: queries the backend took on for them.
p50, p99: latency of the useful replies.
`)
}

// percentile formats the least latency that p percent of them do not exceed.
func percentile(sorted []time.Duration, p int) string {
	if len(sorted) == 0 {
		return "-"
	}
	rank := (len(sorted)*p + 99) / 100
	return fmt.Sprintf("%.1f ms", sorted[rank-1].Seconds()*1000)
}
