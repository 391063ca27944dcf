//go:build unix

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const deadline = 100 * time.Millisecond

var errMissed = errors.New("refused or too late")

// offer sends calls at random, however the earlier ones fare, and returns the
// answers a second that came in time. A deadline counts from when its call was due,
// so a sender that falls behind hides no delay. Every run has the same schedule.
func offer(c call, rate float64, length time.Duration) (float64, error) {
	var clients errgroup.Group
	var good atomic.Int64
	dice, start := rand.New(rand.NewPCG(1, 0)), time.Now()
	for at := 0.0; at < length.Seconds(); at += dice.ExpFloat64() / rate {
		due := start.Add(time.Duration(at * float64(time.Second)))
		time.Sleep(time.Until(due))
		clients.Go(func() error {
			ctx, cancel := context.WithDeadline(context.Background(), due.Add(deadline))
			defer cancel()
			switch err := c(ctx); {
			case time.Since(due) >= deadline || errors.Is(err, errMissed):
			case err != nil:
				return err
			default:
				good.Add(1)
			}
			return nil
		})
	}
	err := clients.Wait()
	return float64(good.Load()) / length.Seconds(), err
}

// saturate returns the answers a second that so many patient clients get.
func saturate(c call, clients int, length time.Duration) float64 {
	var wg sync.WaitGroup
	var good atomic.Int64
	start := time.Now()
	for range clients {
		wg.Go(func() {
			for time.Since(start) < length {
				if c(context.Background()) == nil {
					good.Add(1)
				}
			}
		})
	}
	wg.Wait()
	return float64(good.Load()) / time.Since(start).Seconds()
}
