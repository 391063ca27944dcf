package sim

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
)

// A Relay is three services in a row, each called by a client that may retry. The first two
// only pass a request on. The last does the work, and a refusal costs it a tenth of a call.
type Relay struct {
	Name     string
	Workers  int // of the last service
	Service  Service
	Deadline time.Duration // of the whole request
	Load     float64       // as a multiple of what the workers can do
	For      time.Duration // after a warm-up

	Dip     time.Duration // after the warm-up, three quarters of the workers are away for this long
	Chance  float64       // the share of its calls that the last service refuses for no reason
	Limited [Hops]bool

	Retriers [Hops]func() Retrier // of the client of each service
	Final    bool                 // a service that passes on a refusal wraps it in ErrFinal
}

// Hops is how many services a relay has.
const Hops = 3

// A Retrier makes a call's attempts. All the calls to one service share one.
type Retrier func(ctx context.Context, attempt func() error) error

// ErrFinal marks a refusal that is not to be retried.
var ErrFinal = errors.New("sim: retried already")

// Retryable reports whether err is a refusal that is not final.
func Retryable(err error) bool {
	return errors.Is(err, permitgate.ErrOverloaded) && !errors.Is(err, ErrFinal)
}

// A Second is what became of the requests that began in one second.
type Second struct {
	Requests, Good int64
	Attempts       int64 // at the last service
}

// Run plays the relay through limiters that build makes inside the bubble, and returns each
// second after the warm-up.
func (r Relay) Run(t *testing.T, seed uint64, build func() permitgate.Limiter) []Second {
	seconds, arrivals := make([]Second, (warmUp+r.For)/second), rand.New(rand.NewPCG(seed, 0))
	synctest.Test(t, func(*testing.T) {
		run := &relayRun{Relay: r, server: newServer(Backend{Workers: r.Workers}, 0), refusing: make(chan struct{}, r.Workers)}
		defer run.server.alarm.Stop()
		for hop := range Hops {
			if run.limiters[hop], run.retriers[hop] = permitgate.Chain(), r.Retriers[hop](); r.Limited[hop] {
				run.limiters[hop] = build()
			}
		}
		run.all.Go(run.dip)
		gap := r.Service.Mean().Seconds() / (r.Load * float64(r.Workers))
		for start := time.Now(); time.Since(start) < warmUp+r.For; time.Sleep(scale(second, gap*arrivals.ExpFloat64())) {
			e := &errand{&seconds[time.Since(start)/second], r.Service.draw(arrivals), arrivals.Uint64(), new(atomic.Uint64)}
			run.all.Go(func() { run.request(e) })
		}
		run.all.Wait()
	})
	return seconds[warmUp/second:]
}

type relayRun struct {
	Relay
	server   *server
	limiters [Hops]permitgate.Limiter
	retriers [Hops]Retrier
	refusing chan struct{} // has an element for each refusal that is being worked on
	all      sync.WaitGroup
}

// An errand is one user's request.
type errand struct {
	second   *Second
	work     time.Duration
	seed     uint64
	attempts *atomic.Uint64
}

func (r *relayRun) dip() {
	if r.Dip > 0 {
		time.Sleep(warmUp)
		r.server.setWorkers(r.Workers / 4)
		time.Sleep(r.Dip)
		r.server.setWorkers(r.Workers)
	}
}

func (r *relayRun) request(e *errand) {
	ctx, cancel := patience(r.Deadline, false)
	defer cancel()
	atomic.AddInt64(&e.second.Requests, 1)
	if r.call(permitgate.Begin(ctx, permitgate.PriorityNormal), 0, e) == nil {
		atomic.AddInt64(&e.second.Good, 1)
	}
}

// call is the client of a hop. It returns at the deadline, while the service works on.
func (r *relayRun) call(ctx context.Context, hop int, e *errand) error {
	return r.retriers[hop](ctx, func() error {
		answer := make(chan error, 1)
		r.all.Go(func() {
			time.Sleep(Quick) // on the network
			answer <- r.serve(ctx, hop, e)
		})
		select {
		case err := <-answer:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

func (r *relayRun) serve(ctx context.Context, hop int, e *errand) error {
	if hop == Hops-1 {
		return r.serveLast(ctx, e)
	}
	return permitgate.Run(ctx, r.limiters[hop], permitgate.Request{}, func(ctx context.Context) error {
		err := r.call(ctx, hop+1, e)
		if r.Final && Retryable(err) {
			return fmt.Errorf("%w: %w", ErrFinal, err)
		}
		return err
	})
}

func (r *relayRun) serveLast(ctx context.Context, e *errand) error {
	atomic.AddInt64(&e.second.Attempts, 1)
	admitted := false
	err := permitgate.Run(ctx, r.limiters[Hops-1], permitgate.Request{}, func(ctx context.Context) error {
		admitted = true
		if rand.New(rand.NewPCG(e.seed, e.attempts.Add(1))).Float64() < r.Chance {
			return quickly(permitgate.ErrOverloaded)
		}
		return r.server.serve(ctx, 1, e.work, false)
	})
	if !admitted && Retryable(err) {
		r.payForRefusal(ctx, e.work/10)
	}
	return err
}

// payForRefusal works on as many refusals at once as the service has workers when it is
// whole. With no bound, the refusals alone would slow each other down for good, which no
// limiter and no client could end.
func (r *relayRun) payForRefusal(ctx context.Context, work time.Duration) {
	select {
	case r.refusing <- struct{}{}:
		_ = r.server.serve(ctx, 1, work, false) // the caller hears of the refusal, late or not
		<-r.refusing
	case <-ctx.Done():
	}
}
