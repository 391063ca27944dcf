package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"
)

const progressDots = 30

// One request in urgentEvery asks for urgentPath.
const (
	urgentEvery = 10
	urgentPath  = "/checkout"
	routinePath = "/report"
)

// arrivals returns when each request is due, for independent clients that send
// rate requests a second between them (a Poisson process).
func arrivals(rate float64, duration time.Duration) []time.Duration {
	gaps := rand.New(rand.NewPCG(1, 1)) // the same load in every run
	var schedule []time.Duration
	for due := 0.0; due < duration.Seconds(); due += gaps.ExpFloat64() / rate {
		schedule = append(schedule, time.Duration(due*float64(time.Second)))
	}
	return schedule
}

// A result is what the clients of one run saw.
type result struct {
	useful               []time.Duration // the latency of each success in time, sorted
	refused, timedOut    int
	urgent, urgentUseful int
	elapsed              time.Duration
}

// offer sends each request when it is due, however the earlier ones fare, as a
// crowd of users would. Latency and the deadline count from that moment, so a
// sender that falls behind hides no delay.
func offer(get func(ctx context.Context, path string) (status int, err error), schedule []time.Duration, duration time.Duration, progress io.Writer) (result, error) {
	var (
		mu      sync.Mutex
		r       result
		failure error
	)
	send := func(due time.Time, path string) {
		ctx, cancel := context.WithDeadline(context.Background(), due.Add(deadline))
		defer cancel()
		status, err := get(ctx, path)
		latency := time.Since(due)

		mu.Lock()
		defer mu.Unlock()
		switch {
		case latency >= deadline:
			r.timedOut++
		case err != nil:
			failure = err
		case status == http.StatusOK:
			r.useful = append(r.useful, latency)
			if path == urgentPath {
				r.urgentUseful++
			}
		case status == http.StatusServiceUnavailable:
			r.refused++
		default:
			failure = fmt.Errorf("unexpected status %d", status)
		}
	}

	start := time.Now()
	var wg sync.WaitGroup
	wg.Go(func() {
		for dot := range time.Duration(progressDots) {
			time.Sleep(time.Until(start.Add(duration * (dot + 1) / progressDots)))
			fmt.Fprint(progress, ".")
		}
	})
	for i, offset := range schedule {
		path := routinePath
		if i%urgentEvery == 0 {
			path = urgentPath
			r.urgent++
		}
		due := start.Add(offset)
		time.Sleep(time.Until(due))
		wg.Go(func() { send(due, path) })
	}
	wg.Wait()

	r.elapsed = time.Since(start)
	slices.Sort(r.useful)
	return r, failure
}
