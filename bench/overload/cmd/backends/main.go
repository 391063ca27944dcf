//go:build unix

// Backends overloads real backends on loopback, through a sweep of fixed limits and
// through the self-tuning one, and prints the answers a second that came in time.
// It takes about four minutes, and needs a quiet machine and PostgreSQL.
//
//	go run ./cmd/backends [-only postgres] [-for 10s]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/permitgate/permitgate/bench/overload"
)

// A backend is real work behind a limiter.
type backend interface {
	// guard makes a fresh limiter, and returns a call that goes through it.
	guard(contender int) (call, error)
	close() error
}

// A call returns nil for an answer, and errMissed for a refusal or a timeout.
type call func(context.Context) error

var sweep = []int{1, 2, 4, 8, 32}

// contenders is the sweep, no limit and the self-tuning one, in that order.
var contenders = func() (all []overload.Contender) {
	for _, size := range sweep {
		all = append(all, overload.Fixed(size))
	}
	return append(all, overload.NoLimit, overload.Adaptive)
}()

var backends = []struct {
	name string
	open func() (backend, error)
}{
	{"cpu", func() (backend, error) { return &hasher{yields: false}, nil }},
	{"cpu-yielding", func() (backend, error) { return &hasher{yields: true}, nil }},
	{"postgres", openDatabase},
}

func main() {
	log.SetFlags(0)
	only := flag.String("only", "", "one of cpu, cpu-yielding, postgres and mixed")
	length := flag.Duration("for", 3*time.Second, "length of each run, from 100ms to 1m")
	serve := flag.Int("serve", -1, "be the CPU-bound server, behind this contender (used by the command itself)")
	yields := flag.Bool("yields", false, "with -serve, let other goroutines run during the work")
	flag.Parse()
	if *length < 100*time.Millisecond || *length > time.Minute {
		log.Fatalf("-for must be from 100ms to 1m, got %v", *length)
	}
	if *serve >= 0 {
		if err := serveHashes(contenders[*serve].New(), *yields); err != nil {
			log.Fatal(err)
		}
		return
	}

	header := "| Backend | Load |"
	for _, c := range contenders {
		header += " " + c.Name + " |"
	}
	fmt.Printf("%s Over the best fixed |\n%s|\n", header, strings.Repeat("|---", len(contenders)+3))
	found := false
	for _, b := range backends {
		if *only == "" || *only == b.name {
			found = true
			if err := compare(b.name, b.open, *length); err != nil {
				log.Fatalf("%s: %v", b.name, err)
			}
		}
	}
	if *only == "" || *only == "mixed" {
		if err := compareMixed(*length); err != nil {
			log.Fatalf("mixed: %v", err)
		}
	} else if !found {
		log.Fatalf("no backend is called %q", *only)
	}
}

func compare(name string, open func() (backend, error), length time.Duration) (err error) {
	b, err := open()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()

	var peak float64
	for i, size := range sweep {
		call, err := b.guard(i)
		if err != nil {
			return err
		}
		peak = max(peak, saturate(call, size, length/6))
	}
	if peak == 0 {
		return errors.New("no call was answered")
	}
	for _, load := range []float64{0.5, 2, 5} {
		fmt.Printf("| %s, %.0f a second | %gx |", name, peak, load)
		goodputs := make([]float64, len(contenders))
		for i := range contenders {
			call, err := b.guard(i)
			if err != nil {
				return err
			}
			if goodputs[i], err = offer(call, load*peak, length); err != nil {
				return err
			}
			fmt.Printf(" %.0f |", goodputs[i])
		}
		fmt.Printf(" %.2f |\n", goodputs[len(goodputs)-1]/slices.Max(goodputs[:len(sweep)]))
	}
	return nil
}
