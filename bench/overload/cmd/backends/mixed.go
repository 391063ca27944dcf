//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	streams  = 50
	pingRate = 50 // a second
)

// compareMixed overloads the hasher's hashing route, beside idle streams and a route
// that does no work. The streams would fill any of the fixed limits, so those are left out.
func compareMixed(length time.Duration) (err error) {
	h := &hasher{yields: true}
	defer func() { err = errors.Join(err, h.close()) }()
	c, err := h.guard(1)
	if err != nil {
		return err
	}
	peak := saturate(c, sweep[1], length/3)
	fmt.Printf("\n| Mixed routes at 2x of %.0f a second | Hashes a second | Pings a second, of %d | Streams, of %d |\n|---|---|---|---|\n", peak, pingRate, streams)
	for i := len(sweep); i < len(contenders); i++ {
		if c, err = h.guard(i); err != nil {
			return err
		}
		open, closeStreams := h.openStreams()
		var hashes, pings float64
		var routes errgroup.Group
		routes.Go(func() (err error) { hashes, err = offer(c, 2*peak, length); return err })
		routes.Go(func() (err error) { pings, err = offer(h.route("/ping"), pingRate, length); return err })
		err = routes.Wait()
		fmt.Printf("| %s | %.0f | %.0f | %d |\n", contenders[i].Name, hashes, pings, open.Load())
		if closeStreams(); err != nil {
			return err
		}
	}
	return nil
}

// openStreams counts the streams whose header has come.
func (h *hasher) openStreams() (open *atomic.Int64, closeAll func()) {
	ctx, hangUp := context.WithCancel(context.Background())
	var clients sync.WaitGroup
	open = new(atomic.Int64)
	for range streams {
		clients.Go(func() {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, h.url+"/events", nil) // the URL has served already
			if response, err := h.client.Do(request); err == nil {
				if response.StatusCode == http.StatusOK {
					open.Add(1)
				}
				<-ctx.Done()
				_ = response.Body.Close()
			}
		})
	}
	return open, func() { hangUp(); clients.Wait() }
}
