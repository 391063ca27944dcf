// Chain shows overload control across services. It starts three processes on loopback, one
// of HTTP and two of gRPC, each with a limit and a client that retries. The last one's limit
// tunes itself. Then the demo takes three quarters of its workers away for a while.
//
// It does so twice. First each service decides alone, and then they carry the user's
// priority along and retry by the recipes of docs/guide/services.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	runAsServiceIfAsked()
	var p plan
	flag.IntVar(&p.before, "before", 4, "seconds before the dip")
	flag.IntVar(&p.dip, "dip", 10, "seconds of the dip")
	flag.IntVar(&p.after, "after", 6, "seconds after the dip")
	flag.BoolVar(&p.allTune, "all", false, "give every service a self-tuning limit, and not just the last")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := demo(ctx, os.Stdout, loopback(), p); err != nil {
		fmt.Fprintln(os.Stderr, "chain:", err)
		os.Exit(1)
	}
}

func loopback() network {
	return network{startProcess, &http.Transport{MaxIdleConnsPerHost: 1000}}
}

func demo(ctx context.Context, out io.Writer, n network, p plan) error {
	if p.before < 1 || p.dip < 1 || p.after < 0 {
		return errors.New("-before and -dip must be at least 1, and -after at least 0")
	}
	fmt.Fprintf(out, "HTTP -> gRPC -> gRPC, with %d requests a second, of which one in %d is urgent.\n", requestsPerSecond, urgentEvery)
	fmt.Fprintf(out, "The last service can do %.0f a second, and %.0f in the dip. Each of two runs takes %d s.\n\n",
		allWorkers/jobTime.Seconds(), dipWorkers/jobTime.Seconds(), p.before+p.dip+p.after)
	alone, err := n.run(ctx, p, false)
	if err != nil {
		return err
	}
	together, err := n.run(ctx, p, true)
	if err != nil {
		return err
	}

	const row = "%-10s | %-32s | %s\n"
	const columns = "good/s  urgent  attempts by hop"
	fmt.Fprintf(out, row, "", "Each service alone", "With propagation and the recipes")
	fmt.Fprintf(out, row, "second", columns, columns)
	for i := range alone {
		label := fmt.Sprintf("%3d", i+1)
		if p.inDip(i) {
			label += " dip"
		}
		fmt.Fprintf(out, row, label, summarize(alone[i:i+1]), summarize(together[i:i+1]))
	}
	fmt.Fprintf(out, row, "whole dip", summarize(alone[p.before:][:p.dip]), summarize(together[p.before:][:p.dip]))
	fmt.Fprintln(out, "\nUrgent is the share of those requests that succeeded. Attempts are the calls that each service received, for each request.")
	return nil
}

// A summary is the means of some seconds.
type summary struct {
	goodput, urgent float64
	attempts        [hops]float64 // for each request
}

func summarize(seconds []tally) (s summary) {
	var requests, urgent float64
	for i := range seconds {
		t := &seconds[i]
		requests, urgent = requests+float64(t.requests.Load()), urgent+float64(t.urgent.Load())
		s.goodput, s.urgent = s.goodput+float64(t.good.Load()), s.urgent+float64(t.urgentGood.Load())
		for hop, attempts := range t.attempts {
			s.attempts[hop] += float64(attempts)
		}
	}
	s.goodput, s.urgent = s.goodput/float64(len(seconds)), s.urgent/urgent
	for hop := range s.attempts {
		s.attempts[hop] /= requests
	}
	return s
}

func (s summary) String() string {
	return fmt.Sprintf("%6.0f  %5.0f%%  %5.1f%5.1f%5.1f", s.goodput, 100*s.urgent, s.attempts[front], s.attempts[middle], s.attempts[last])
}
