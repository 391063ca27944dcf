package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"golang.org/x/sync/errgroup"

	"github.com/permitgate/permitgate/examples/coordinator/internal/bank"
)

const openingBalance = 1_000_000

// An outcome counts what became of the transfers.
type outcome struct {
	committed, deferred, failed atomic.Int64
	replayed                    int64
}

func demo(ctx context.Context, dbs bank.Databases, o options) error {
	if err := bank.Create(ctx, dbs, int64(o.accounts), openingBalance); err != nil {
		return err
	}
	audit, err := newAuditor(ctx, dbs)
	if err != nil {
		return err
	}
	defer audit.close()
	c, err := bank.Open(ctx, bank.Config{
		Name: "demo", Databases: dbs, Cap: o.cap, Reserved: o.reserved,
		Meters: sdkmetric.NewMeterProvider(sdkmetric.WithReader(audit.metrics)),
	})
	if err != nil {
		return err
	}
	defer c.Close()

	fmt.Printf("Sending %d transfers from %d clients against a cap of %d\n\n", o.transfers, o.clients, c.Capacity())
	var out outcome
	if err := audit.watch(ctx, func(ctx context.Context) error {
		overload(ctx, c, o, &out)
		return catchUp(ctx, c, &out)
	}); err != nil {
		return err
	}
	books, err := audit.books(ctx)
	if err != nil {
		return err
	}

	money, bound := 2*int64(o.accounts)*openingBalance, 2*c.Capacity()
	row := func(label string, n int64, note string) { fmt.Printf("  %-34s %10d%s\n", label, n, note) }
	row("committed at once", out.committed.Load(), "")
	row("refused, and put in the backlog", out.deferred.Load(), "")
	row("failed, and the client told", out.failed.Load(), "")
	row("committed from the backlog", out.replayed, "")
	row("left in the backlog", books.backlog, "")
	fmt.Println()
	row("highest outstanding gauge sampled", audit.mostOutstanding, fmt.Sprintf("  (cap %d)", c.Capacity()))
	row("most in pg_prepared_xacts sampled", audit.mostPrepared, fmt.Sprintf("  (cap x 2 databases = %d)", bound))
	row("prepared now", books.prepared, "")
	row("money now", books.money, fmt.Sprintf("  (%d at the start)", money))
	if audit.mostPrepared > bound || books.prepared != 0 || books.money != money {
		return errors.New("the books do not reconcile")
	}
	fmt.Println("\nThe books reconcile.")
	return nil
}

// overload has each client send its next transfer as soon as it has an answer.
func overload(ctx context.Context, c *bank.Coordinator, o options, out *outcome) {
	var clients errgroup.Group
	clients.SetLimit(o.clients)
	for i := 0; i < o.transfers && ctx.Err() == nil; i++ {
		clients.Go(func() error {
			switch deferred, err := c.Submit(ctx, bank.Transfer{
				ID:     strconv.Itoa(i),
				From:   bank.Account{Database: i % 2, Number: rand.Int64N(int64(o.accounts))},
				To:     bank.Account{Database: 1 - i%2, Number: rand.Int64N(int64(o.accounts))},
				Amount: 1 + rand.Int64N(100),
			}); {
			case deferred:
				out.deferred.Add(1)
			case err == nil:
				out.committed.Add(1)
			case ctx.Err() == nil:
				out.failed.Add(1)
				fmt.Println(err)
			}
			return nil
		})
	}
	_ = clients.Wait() // they count their errors instead
}

// catchUp replays the backlog, until nothing is left to do or to wait for.
func catchUp(ctx context.Context, c *bank.Coordinator, out *outcome) error {
	for {
		wasIdle := len(c.Outstanding()) == 0
		replayed, err := c.Replay(ctx)
		out.replayed += int64(replayed)
		if wasIdle && replayed == 0 {
			return err
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
