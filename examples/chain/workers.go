package main

import (
	"context"
	"sync"
	"time"
)

// workers stand for a database behind the last service. Each does one job at a time, in
// the order that they came, and finishes it even if its caller has gone.
type workers struct {
	mu   sync.Mutex
	free []time.Time // when each will have done the jobs that it has been given
}

// resize takes effect for the jobs that come from now on.
func (w *workers) resize(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.free = append(w.free, make([]time.Time, max(0, n-len(w.free)))...)[:n]
}

func (w *workers) serve(ctx context.Context) error {
	time.Sleep(time.Until(w.schedule()))
	return ctx.Err()
}

// schedule gives a job to the worker that is free first, and returns when it will end.
func (w *workers) schedule() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	first := 0
	for i, free := range w.free {
		if free.Before(w.free[first]) {
			first = i
		}
	}
	if now := time.Now(); w.free[first].Before(now) {
		w.free[first] = now
	}
	w.free[first] = w.free[first].Add(jobTime)
	return w.free[first]
}
