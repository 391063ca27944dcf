package sim

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// A Journey is a load of requests that each make several calls, and are good only if all
// of those are. Each server has a limiter of its own, and each call picks a server by chance.
type Journey struct {
	Name     string
	Calls    int
	Parallel bool // the calls start together, and not one after another
	Servers  int
	Workers  int // of each server
	Service  Service
	Load     float64       // as a multiple of what all the workers can do
	For      time.Duration // after a warm-up at half load

	// Either of these may be 0, for none.
	CallDeadline, RequestDeadline time.Duration

	HangUp   bool // the limiters see only a cancellation at the request's deadline, as in an HTTP server
	Unmarked bool // the requests do not call [permitgate.Begin]
}

// warmUp is how long journeys and relays run at ease before anything is scored.
const warmUp = 20 * second

// A leg is one call of a request.
type leg struct {
	server int
	work   time.Duration
}

// Run plays the journey through limiters that build makes inside the bubble. It returns the
// good requests that end under the load, as a share of the most that the workers could
// have served.
func (j Journey) Run(t *testing.T, seed uint64, build func() permitgate.Limiter) (goodput float64) {
	dice := rand.New(rand.NewPCG(seed, 0))
	peak := float64(j.Servers*j.Workers) / (float64(j.Calls) * j.Service.Mean().Seconds())
	var offered, good atomic.Int64
	synctest.Test(t, func(*testing.T) {
		start := time.Now()
		scored := func() bool { return Span{warmUp, warmUp + j.For}.has(time.Since(start)) }
		stops := make([]stop, j.Servers)
		for i := range stops {
			stops[i] = stop{build(), newServer(Backend{Workers: j.Workers}, 0)}
			defer stops[i].server.alarm.Stop()
		}
		var clients sync.WaitGroup
		for time.Since(start) < warmUp+j.For {
			load := 0.5
			if scored() {
				load = j.Load
				offered.Add(1)
			}
			legs := make([]leg, j.Calls)
			for i := range legs {
				legs[i] = leg{dice.IntN(j.Servers), j.Service.draw(dice)}
			}
			clients.Go(func() {
				if j.request(stops, legs) && scored() {
					good.Add(1)
				}
			})
			time.Sleep(scale(second, dice.ExpFloat64()/(load*peak)))
		}
		clients.Wait()
	})
	return float64(good.Load()) / min(float64(offered.Load()), peak*j.For.Seconds())
}

// A stop is a server behind its limiter.
type stop struct {
	limiter permitgate.Limiter
	server  *server
}

func (j *Journey) request(stops []stop, legs []leg) (good bool) {
	ctx, cancel := patience(j.RequestDeadline, j.HangUp)
	defer cancel()
	if !j.Unmarked {
		ctx = permitgate.Begin(ctx, permitgate.PriorityNormal)
	}
	if !j.Parallel {
		for _, l := range legs {
			if j.call(ctx, stops[l.server], l.work) != nil {
				return false
			}
		}
		return true
	}

	// As with an errgroup, the first failure cancels the other calls.
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var calls sync.WaitGroup
	for _, l := range legs {
		calls.Go(func() {
			if err := j.call(ctx, stops[l.server], l.work); err != nil {
				giveUp(err)
			}
		})
	}
	calls.Wait()
	return ctx.Err() == nil
}

func (j *Journey) call(ctx context.Context, s stop, work time.Duration) error {
	if j.CallDeadline > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, j.CallDeadline)
		defer cancel()
	}
	return permitgate.Run(ctx, s.limiter, permitgate.Request{}, func(ctx context.Context) error {
		return s.server.serve(ctx, 1, work, false)
	})
}
