// Service is an API with free, pro and enterprise tenants. Each has its tier's
// limit, and gets 429 beyond it. All share a total that tunes itself. They share
// it fairly, checkouts first, and get 503 if they wait too long for it. It has
// Prometheus metrics and a live page, and shuts down gracefully.
//
//	go -C examples/service run .
//
//	curl -i -H 'X-Tenant: acme' '127.0.0.1:8080/search?for=2s'   # or /checkout, /report
//	curl 127.0.0.1:8081/metrics
//
// The page is at http://127.0.0.1:8081/debug/permitgate.
//
// plans.json has the tiers, the bounds of the total, and a switch for a dry run.
// SIGHUP reloads it; the first line of the log gives the process's id. A bad file
// is logged with its cause, and the old limits stay.
//
// An interrupt refuses the waiting requests and lets the running ones finish.
// A second interrupt ends the process at once.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type config struct {
	public, admin, plans string
	maxWait, grace       time.Duration
}

func parseFlags(args []string) (c config) {
	flags := flag.NewFlagSet("service", flag.ExitOnError)
	flags.StringVar(&c.public, "listen", "127.0.0.1:8080", "address for the API")
	flags.StringVar(&c.admin, "admin", "127.0.0.1:8081", "address for /metrics and /debug/permitgate, which have no authentication")
	flags.StringVar(&c.plans, "plans", "plans.json", "file of tiers and tenants, read again on SIGHUP")
	flags.DurationVar(&c.maxWait, "max-wait", time.Second, "longest wait for the total")
	flags.DurationVar(&c.grace, "grace", 15*time.Second, "how long a shutdown waits for running requests")
	_ = flags.Parse(args) // exits on an error
	return c
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if err := run(ctx, parseFlags(os.Args[1:]), http.HandlerFunc(work), log.Default()); err != nil {
		log.Fatal(err)
	}
}

// run serves the handler until ctx ends.
func run(ctx context.Context, c config, handler http.Handler, logger *log.Logger) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	s, err := newService(c, handler, logger)
	if err != nil {
		return err
	}
	public, err := net.Listen("tcp", c.public)
	if err != nil {
		return fmt.Errorf("-listen: %w", err)
	}
	admin, err := net.Listen("tcp", c.admin)
	if err != nil {
		_ = public.Close()
		return fmt.Errorf("-admin: %w", err)
	}
	logger.Printf("API on http://%s admin on http://%s process %d", public.Addr(), admin.Addr(), os.Getpid())
	return s.serve(ctx, public, admin, hangups, c.grace)
}

// database stands in for a backend that runs 8 queries at once, and keeps the rest
// waiting. The limits are not told that number.
var database = make(chan struct{}, 8)

// work takes as long as it is asked to, once the database has room.
func work(w http.ResponseWriter, r *http.Request) {
	d, err := time.ParseDuration(r.URL.Query().Get("for"))
	if err != nil || d < 0 || d > 10*time.Second {
		http.Error(w, "for must be a duration from 0s to 10s, as in /search?for=250ms", http.StatusBadRequest)
		return
	}
	select {
	case database <- struct{}{}:
		defer func() { <-database }()
	case <-r.Context().Done():
		return
	}
	select {
	case <-time.After(d):
		fmt.Fprintln(w, "done")
	case <-r.Context().Done():
	}
}
