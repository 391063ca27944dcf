//go:build unix

package workload

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/permitgate/permitgate"
)

func init() { register(func() []Workload { return []Workload{openLoop(2), openLoop(10)} }) }

// The backend serves this many calls at once, and queues the others.
const (
	backendSlots    = 16
	backendService  = 4 * time.Millisecond
	backendRate     = backendSlots * int(time.Second/backendService) // calls a second
	callersPatience = 100 * time.Millisecond
)

// openLoop measures the processor time for each arrival, over a second in which calls come
// at that multiple of the backend's rate however they are answered. A cap refuses with one
// atomic load, so its figure is what the goroutines, deadlines and backend cost by themselves.
func openLoop(load int) Workload {
	const floor, shedding = "cap", "shedding-gate"
	return Workload{
		Name: fmt.Sprintf("open-loop-cpu-%dx", load), Ops: load * backendRate, Fixed: true,
		Sides: []Side{
			{Adaptive, func(ops int) Sample { return arrive(newAdaptive(), load, ops) }},
			{shedding, func(ops int) Sample { return arrive(newGate(backendSlots, permitgate.WithShedding()), load, ops) }},
			{floor, func(ops int) Sample {
				c, err := permitgate.NewCap(backendSlots)
				check(err)
				return arrive(c, load, ops)
			}},
		},
		Comparisons: []Comparison{{Adaptive, floor, 0}, {shedding, floor, 0}},
	}
}

// arrive times the second half of twice as many arrivals, so that a limiter that learns has
// found its limit.
func arrive(l permitgate.Limiter, load, arrivals int) Sample {
	slots := make(chan struct{}, backendSlots)
	var served atomic.Int64
	backend := func(ctx context.Context) error {
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
		time.Sleep(backendService)
		<-slots
		if ctx.Err() == nil {
			served.Add(1)
		}
		return ctx.Err()
	}
	var calls sync.WaitGroup
	defer calls.Wait()
	gap := time.Second / time.Duration(load*backendRate)
	offer := func() {
		start := time.Now()
		for i := range arrivals {
			time.Sleep(time.Duration(i)*gap - time.Since(start))
			calls.Go(func() {
				ctx, cancel := context.WithTimeout(context.Background(), callersPatience)
				defer cancel()
				_ = permitgate.Run(ctx, l, permitgate.Request{}, backend) // most are refused
			})
		}
	}
	offer()
	served.Store(0)
	sample := onCPU(arrivals, offer)
	sample.Extra = map[string]float64{"served/arrival": float64(served.Load()) / float64(arrivals)}
	return sample
}
