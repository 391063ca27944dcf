package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/httpgate"
)

const (
	idleStreams = 50
	healthyRate = 100 // requests a second
)

// showMixedTraffic runs the README's server with three routes, of which one is overloaded.
func showMixedTraffic(s settings, out io.Writer) error {
	fmt.Fprintf(out, `
Now one self-tuning limit around a whole server. /slow has the same backend and load,
/healthy gets %d requests a second and needs no backend, and %d event streams stay open.

`, healthyRate, idleStreams)
	limiter, err := adaptive.New()
	if err != nil {
		return err
	}
	const line = "%-12s  %7v  %14v  %17v  %12v\n"
	fmt.Fprintf(out, line, "", "streams", "/slow useful/s", "/healthy answered", "/healthy p99")
	for _, guard := range []struct {
		name string
		wrap func(http.Handler) http.Handler
	}{{"no limit", func(h http.Handler) http.Handler { return h }}, {"one limit", httpgate.Limit(limiter)}} {
		m, err := measureMixed(s, guard.wrap)
		if err != nil {
			return fmt.Errorf("%s: %w", guard.name, err)
		}
		sent := len(m.healthy.useful) + m.healthy.refused + m.healthy.timedOut
		fmt.Fprintf(out, line, guard.name, m.streams, fmt.Sprintf("%.0f", float64(len(m.slow.useful))/m.slow.elapsed.Seconds()),
			fmt.Sprintf("%d of %d", len(m.healthy.useful), sent), percentile(m.healthy.useful, 99))
	}
	return nil
}

type mixedResult struct {
	streams       int64 // that were open at the end
	slow, healthy result
}

func measureMixed(s settings, guard func(http.Handler) http.Handler) (m mixedResult, err error) {
	var open atomic.Int64
	db, mux := newBackend(s.capacity), http.NewServeMux()
	mux.HandleFunc("/healthy", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") })
	mux.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) { _ = db.query(r.Context()) }) // it fails only if the client has left
	mux.HandleFunc("/events", func(_ http.ResponseWriter, r *http.Request) {
		open.Add(1)
		<-r.Context().Done()
	})
	server, err := serve(guard(mux))
	if err != nil {
		return m, err
	}
	defer server.close()

	ctx, hangUp := context.WithCancel(context.Background())
	var streams, routes sync.WaitGroup
	for range idleStreams {
		streams.Go(func() { _, _ = server.get(ctx, "/events") }) // the server counts those that it let in
	}
	load := func(path string, rate float64) (result, error) {
		get := func(ctx context.Context, _ string) (int, error) { return server.get(ctx, path) }
		return offer(get, arrivals(rate, s.duration), s.duration, io.Discard)
	}
	var slowErr error
	routes.Go(func() { m.slow, slowErr = load("/slow", s.rate()) })
	m.healthy, err = load("/healthy", healthyRate)
	routes.Wait()
	m.streams = open.Load()
	hangUp()
	streams.Wait()
	return m, errors.Join(err, slowErr)
}
