// Overload shows what a gate does for a server that gets more requests than its
// backend can answer. HTTP clients send the same load to a loopback server under
// each policy of policy.go: no gate, failing fast, a bounded wait, shedding, and
// a limit that tunes itself. A tenth of the requests are urgent. Then it puts one
// self-tuning limit around a server with mixed routes, as in mixed.go.
//
//	go run ./examples/overload -capacity 8 -load 2 -duration 3s
//
// The clients, the server and the gate are real. The backend is a simulation,
// described in backend.go.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"
)

const (
	queryTime = 20 * time.Millisecond  // of one of the backend's workers
	maxWait   = 50 * time.Millisecond  // at the gate, under the bounded wait
	deadline  = 250 * time.Millisecond // after which a client gives up

	// maxRate bounds the requests a second, and with the deadline those in flight.
	maxRate = 10_000
)

type settings struct {
	capacity int
	load     float64
	duration time.Duration
}

func main() {
	var s settings
	flag.IntVar(&s.capacity, "capacity", 8, "workers in the backend, and permits in each hand-set gate")
	flag.Float64Var(&s.load, "load", 2, "requests sent, as a multiple of what the backend can answer")
	flag.DurationVar(&s.duration, "duration", 3*time.Second, "length of each policy's run")
	flag.Parse()

	err := errors.New("only flags are accepted; see -h")
	if flag.NArg() == 0 {
		err = run(s, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "overload:", err)
		os.Exit(1)
	}
}

// throughput is the most queries that the backend can answer in a second.
func (s settings) throughput() float64 { return float64(s.capacity) / queryTime.Seconds() }

// rate is the mean number of requests sent in a second.
func (s settings) rate() float64 { return s.load * s.throughput() }

func (s settings) validate() error {
	switch {
	case s.capacity < 1 || s.capacity > 1000:
		return fmt.Errorf("-capacity must be from 1 to 1000, got %d", s.capacity)
	case !(s.load >= 0.1): // also true of NaN
		return fmt.Errorf("-load must be at least 0.1, got %g", s.load)
	case s.rate() > maxRate:
		return fmt.Errorf("-capacity %d with -load %g is %g requests a second, and the limit is %d", s.capacity, s.load, s.rate(), maxRate)
	case s.duration < 100*time.Millisecond || s.duration > time.Minute:
		return fmt.Errorf("-duration must be from 100ms to 1m, got %v", s.duration)
	}
	return nil
}

func run(s settings, out io.Writer) error {
	if err := s.validate(); err != nil {
		return err
	}
	printIntroduction(out, s)
	schedule := arrivals(s.rate(), s.duration)
	rows := make([]row, len(policies))
	for i, p := range policies {
		fmt.Fprintf(out, "[%d/%d] %-12s ", i+1, len(policies), p.name)
		var err error
		if rows[i], err = measure(p, s, schedule, out); err != nil {
			fmt.Fprintln(out)
			return fmt.Errorf("%s: %w", p.name, err)
		}
		fmt.Fprintf(out, " %d requests\n", len(schedule))
	}
	printTable(out, rows)
	return showMixedTraffic(s, out)
}

// measure runs one policy on a server and a backend of its own.
func measure(p policy, s settings, schedule []time.Duration, progress io.Writer) (row, error) {
	db := newBackend(s.capacity)
	handler, err := p.handler(db, s.capacity)
	if err != nil {
		return row{}, err
	}
	server, err := serve(handler)
	if err != nil {
		return row{}, err
	}
	defer server.close()

	result, err := offer(server.get, schedule, s.duration, progress)
	return row{policy: p.name, result: result, queries: db.accepted()}, err
}
