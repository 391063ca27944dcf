package main

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// The last service can do 200 jobs a second, and 50 in the dip. That makes the load 75% of
// its capacity, and then three times its capacity.
const (
	allWorkers, dipWorkers = 20, 5
	jobTime                = 100 * time.Millisecond
	requestsPerSecond      = 150
	urgentEvery            = 10
	deadline               = 2 * time.Second
)

// A plan is what the flags say.
type plan struct {
	before, dip, after int  // seconds
	allTune            bool // every service has a self-tuning limit, and not just the last
}

func (p plan) inDip(second int) bool { return p.before <= second && second < p.before+p.dip }

// A hop is a running service, in this process or in another.
type hop interface {
	// step sets the number of workers, and returns the calls received since the last step.
	step(workers int) (attempts int64, err error)
	close()
}

// A network is where the services run.
type network struct {
	start     func(settings) (h hop, address string, err error)
	transport *http.Transport
}

// A tally is what became of the requests that began in one second, and the calls that each
// service received in it.
type tally struct {
	requests, good     atomic.Int64
	urgent, urgentGood atomic.Int64
	attempts           [hops]int64
}

// run starts a chain, offers it the load and returns each second.
func (n network) run(ctx context.Context, p plan, together bool) ([]tally, error) {
	var chain [hops]hop
	var address string
	for i := last; i >= front; i-- {
		var err error
		if chain[i], address, err = n.start(settings{Hop: i, Next: address, Together: together, Tunes: i == last || p.allTune}); err != nil {
			return nil, err
		}
		defer chain[i].close()
	}
	defer n.transport.CloseIdleConnections()
	client := &http.Client{Transport: withEagerRetries(n.transport)}
	if together {
		client.Transport = withBudgetedRetries(n.transport)
	}

	seconds, start := make([]tally, p.before+p.dip+p.after), time.Now()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var users sync.WaitGroup
	defer users.Wait()
	users.Go(func() { offer(ctx, client, "http://"+address, start, seconds) })
	for second := range seconds {
		if !sleepUntil(ctx, start.Add(time.Duration(second+1)*time.Second)) {
			return nil, ctx.Err()
		}
		workers := allWorkers
		if p.inDip(second + 1) {
			workers = dipWorkers
		}
		for i, h := range chain {
			var err error
			if seconds[second].attempts[i], err = h.step(workers); err != nil {
				stop()
				return nil, err
			}
		}
	}
	return seconds, nil
}

// offer sends each request when it is due, however the earlier ones fare, as a crowd of
// users would. It returns when all have ended.
func offer(ctx context.Context, client *http.Client, site string, start time.Time, seconds []tally) {
	var requests sync.WaitGroup
	defer requests.Wait()
	gaps := rand.New(rand.NewPCG(1, 1)) // the same load in every run
	for i, at := 0, 0.0; int(at) < len(seconds); i, at = i+1, at+gaps.ExpFloat64()/requestsPerSecond {
		due, t := start.Add(time.Duration(at*float64(time.Second))), &seconds[int(at)]
		if !sleepUntil(ctx, due) {
			return
		}
		t.requests.Add(1)
		path, urgent := "/browse", int64(0)
		if i%urgentEvery == 0 {
			path, urgent = "/checkout", 1
		}
		t.urgent.Add(urgent)
		requests.Go(func() {
			ctx, cancel := context.WithDeadline(ctx, due.Add(deadline))
			defer cancel()
			if get(ctx, client, site+path) == nil {
				t.good.Add(1)
				t.urgentGood.Add(urgent)
			}
		})
	}
}

// get returns nil only for a 200.
func get(ctx context.Context, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer discard(response)
	if response.StatusCode == http.StatusOK {
		return nil
	}
	return cmp.Or(refusalIn(response), errors.New(response.Status))
}

func sleepUntil(ctx context.Context, t time.Time) (slept bool) {
	select {
	case <-time.After(time.Until(t)):
		return true
	case <-ctx.Done():
		return false
	}
}
