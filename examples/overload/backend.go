package main

import (
	"context"
	"sync"
	"time"
)

// A backend simulates a database with a fixed number of workers. Each query
// takes queryTime of one worker, first come first served, and cannot be taken
// back: a caller may stop waiting for the answer, but the work is still done.
//
// Load never makes it slower, as it would a real one. Overload does harm only
// by making the line longer than the clients' patience.
type backend struct {
	mu      sync.Mutex
	freeAt  []time.Time // when each worker will have finished all it was given
	queries int
}

func newBackend(workers int) *backend {
	return &backend{freeAt: make([]time.Time, workers)}
}

func (b *backend) query(ctx context.Context) error {
	select {
	case <-time.After(time.Until(b.book())):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// book gives a query to a worker, and returns when it will be answered. All
// queries are equally long, so the next worker in turn is the first to be free.
func (b *backend) book() time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	worker := b.queries % len(b.freeAt)
	b.queries++

	start := time.Now()
	if b.freeAt[worker].After(start) {
		start = b.freeAt[worker]
	}
	b.freeAt[worker] = start.Add(queryTime)
	return b.freeAt[worker]
}

func (b *backend) accepted() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.queries
}
