// Service is an HTTP service under admission control: a limit for each tenant,
// a shared limit that can be resized while it runs, Prometheus metrics, and a
// graceful shutdown.
//
//	go -C examples/service run .
//
//	curl -H 'X-Tenant: acme' '127.0.0.1:8080/work?for=2s'
//	curl 127.0.0.1:8081/metrics
//	curl -X PUT 127.0.0.1:8081/capacity/32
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
	public, admin       string
	capacity, perTenant int64
	queue               int
	maxWait, grace      time.Duration
}

func parseFlags(args []string) (c config) {
	flags := flag.NewFlagSet("service", flag.ExitOnError)
	flags.StringVar(&c.public, "listen", "127.0.0.1:8080", "address for /work")
	flags.StringVar(&c.admin, "admin", "127.0.0.1:8081", "address for /metrics and /capacity, which have no authentication")
	flags.Int64Var(&c.capacity, "capacity", 16, "requests in progress, over all tenants")
	flags.Int64Var(&c.perTenant, "per-tenant", 4, "requests in progress for one tenant")
	flags.IntVar(&c.queue, "queue", 8, "requests that may wait for one tenant's limit")
	flags.DurationVar(&c.maxWait, "max-wait", time.Second, "longest wait at each of the two limits")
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
	logger.Printf("work on http://%s admin on http://%s", public.Addr(), admin.Addr())
	return s.serve(ctx, public, admin, c.grace)
}

// work stands in for something costly, and takes as long as it is asked to.
func work(w http.ResponseWriter, r *http.Request) {
	d, err := time.ParseDuration(r.URL.Query().Get("for"))
	if err != nil || d < 0 || d > 10*time.Second {
		http.Error(w, "for must be a duration from 0s to 10s, as in /work?for=250ms", http.StatusBadRequest)
		return
	}
	select {
	case <-time.After(d):
		fmt.Fprintln(w, "done")
	case <-r.Context().Done():
	}
}
