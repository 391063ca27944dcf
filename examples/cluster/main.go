// Cluster shows one limit shared by three processes. It starts etcd and a mock
// database on loopback, moves the load, kills a process, and prints the shares and
// what the database sees.
//
// This module also holds etcdgate's tests on a real etcd, so that those who import
// etcdgate do not download etcd's server.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/permitgate/permitgate/examples/cluster/internal/scratch"
)

const (
	limit    = 30
	rowEvery = 250 * time.Millisecond
)

func main() {
	runAsReplicaIfAsked()
	ttl := flag.Duration("ttl", 2*time.Second, "how long a killed process keeps its share")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := demo(ctx, os.Stdout, *ttl); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func demo(ctx context.Context, out io.Writer, ttl time.Duration) error {
	etcd, err := scratch.Start(1)
	if err != nil {
		return err
	}
	defer etcd.Close()
	db := new(database)
	server := httptest.NewServer(db)
	defer server.Close()

	var all [3]*process
	for i := range all {
		if all[i], err = startProcess(settings{etcd.Endpoints(), server.URL, "database", limit, ttl}); err != nil {
			return err
		}
		defer all[i].kill()
	}
	a, b, c := all[0], all[1], all[2]

	fmt.Fprintf(out, "Processes A, B and C share a limit of %d queries at once, with a TTL of %v.\n\n", limit, ttl)
	fmt.Fprintf(out, "%6s  %3s %3s %3s  %5s  %-*s  %s\n", "time", "A", "B", "C", "total", limit, "shares", "most queries at once")
	var elapsed time.Duration
	var most int64
	for _, scene := range []struct {
		title  string
		act    func()
		length time.Duration
	}{
		{"all are idle", func() {}, 2 * rowEvery},
		{"A gets 40 callers", func() { a.run(40) }, time.Second},
		{"the load moves to B", func() { a.run(0); b.run(40) }, time.Second},
		{"C gets 4 callers", func() { c.run(4) }, time.Second},
		{"all have 40", func() { a.run(40); c.run(40) }, time.Second},
		{"B is killed, and its share waits for its lease to expire", b.kill, ttl + 5*rowEvery},
		{"C leaves", c.leave, time.Second},
	} {
		fmt.Fprintln(out, "--", scene.title)
		scene.act()
		for range scene.length / rowEvery {
			select {
			case <-time.After(rowEvery):
			case <-ctx.Done():
				return ctx.Err()
			}
			peak := db.takePeak()
			elapsed, most = elapsed+rowEvery, max(most, peak)
			printRow(out, elapsed, a.share.Load(), b.share.Load(), c.share.Load(), peak)
		}
	}
	if most > limit {
		return fmt.Errorf("the database had %d queries at once, over the limit of %d", most, limit)
	}
	fmt.Fprintf(out, "\nThe database never had more than %d queries at once.\n", most)
	return nil
}

func printRow(out io.Writer, elapsed time.Duration, a, b, c, peak int64) {
	bar := strings.Repeat("A", int(a)) + strings.Repeat("B", int(b)) + strings.Repeat("C", int(c))
	fmt.Fprintf(out, "%5.2fs  %3d %3d %3d  %5d  %-*s  %d\n", elapsed.Seconds(), a, b, c, a+b+c, limit, bar, peak)
}
