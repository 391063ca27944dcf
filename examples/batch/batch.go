// Package batch is a recipe: it works through many items as fast as their backend allows,
// with no number of workers to choose.
package batch

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/permitgate/permitgate/adaptive"
)

// Each calls process for every item, and stops at the first error.
func Each[Item any](ctx context.Context, items []Item, process func(context.Context, Item) error) error {
	limiter, err := adaptive.New(adaptive.WithoutShedding()) // slow the items down, and refuse none
	if err != nil {
		return err
	}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(500) // bounds the goroutines; the limiter decides how many of them work
	for _, item := range items {
		if running.Err() != nil {
			break
		}
		group.Go(func() error {
			return limiter.Do(running, func(ctx context.Context) error { return process(ctx, item) })
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err() // the loop may have stopped early
}
