// Coordinator overloads a two-phase commit coordinator on a real PostgreSQL, and
// shows that its budget bounds what is prepared and that no money is lost. The
// coordinator itself is in internal/bank.
//
// It starts a throwaway server unless it is given one, makes two databases of
// its own there, and removes all that when it ends or is interrupted.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
	"github.com/permitgate/permitgate/examples/coordinator/internal/scratch"
)

type options struct {
	url, cap                     string
	reserved                     int64
	clients, transfers, accounts int
}

func main() {
	var o options
	flag.StringVar(&o.url, "postgres", "", "`URL` of a server on which to create and drop two databases (default: start a throwaway one)")
	flag.StringVar(&o.cap, "cap", "8", "most transfers outstanding at once")
	flag.Int64Var(&o.reserved, "reserved", 0, "prepared transactions to leave to the server's other users")
	flag.IntVar(&o.clients, "clients", 32, "concurrent clients")
	flag.IntVar(&o.transfers, "transfers", 1000, "transfers in all")
	flag.IntVar(&o.accounts, "accounts", 100, "accounts in each database")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "coordinator:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) (err error) {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: see -h", flag.Arg(0))
	}
	if min(o.clients, o.transfers, o.accounts) < 1 {
		return fmt.Errorf("-clients, -transfers and -accounts must be at least 1, got %d, %d and %d", o.clients, o.transfers, o.accounts)
	}
	if _, err := permitgate.ParseCap(o.cap); err != nil {
		return fmt.Errorf("-cap: %w", err)
	}
	cleanUp := func(remove func() error) { err = errors.Join(err, remove()) }

	if o.url == "" {
		server, err := scratch.Start("max_prepared_transactions=100")
		if err != nil {
			return err
		}
		defer cleanUp(server.Stop)
		fmt.Println("Started a throwaway PostgreSQL in", server.Dir)
		o.url = server.URL
	}
	var dbs bank.Databases
	for i := range dbs {
		db, err := scratch.CreateDatabase(ctx, o.url)
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		defer cleanUp(db.Drop)
		dbs[i] = db.Config
	}
	if err := demo(ctx, dbs, o); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}
