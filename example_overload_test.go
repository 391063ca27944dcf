package permitgate_test

import (
	"context"
	"fmt"
	"log"
	"runtime"

	"github.com/permitgate/permitgate"
)

// This suits most servers that know their capacity.
func ExampleWithShedding() {
	ctx := context.Background()
	query := func(context.Context) error { return nil }

	gate, err := permitgate.New(32, permitgate.WithShedding())
	if err != nil {
		log.Fatal(err)
	}
	err = gate.Do(ctx, func(ctx context.Context) error {
		return query(ctx)
	})

	fmt.Println(permitgate.OutcomeOf(err))
	// Output: admitted
}

// A checkout takes the place of a report in a full queue.
func ExamplePriority() {
	gate, _ := permitgate.New(1, permitgate.WithQueueCapacity(1))
	ctx := context.Background()
	busy, _ := gate.Acquire(ctx)
	checkout := func(context.Context) error { return nil }

	go func() {
		defer busy.Release()
		_, err := gate.Enter(ctx, permitgate.Request{Priority: permitgate.PriorityLow})
		fmt.Println("report:", permitgate.OutcomeOf(err))
	}()
	for gate.Pending() == 0 {
		runtime.Gosched()
	}

	err := permitgate.Run(ctx, gate, permitgate.Request{Priority: permitgate.PriorityHigh}, checkout)
	fmt.Println("checkout:", permitgate.OutcomeOf(err))
	// Output:
	// report: queue_full
	// checkout: admitted
}

// With a max weight, a capacity of 0 pauses a gate instead of switching it off.
func ExampleWithMaxWeight() {
	gate, _ := permitgate.New(10, permitgate.WithMaxWeight(10))
	if err := gate.Resize(0); err != nil {
		log.Fatal(err)
	}
	go func() {
		for gate.Pending() == 0 {
			runtime.Gosched()
		}
		units, _ := gate.Backlog()
		_ = gate.Resize(units)
	}()

	err := gate.DoN(context.Background(), 7, func(context.Context) error { return nil })
	fmt.Println("capacity:", gate.Capacity(), "error:", err)
	// Output: capacity: 7 error: <nil>
}

// New refuses a capacity of 0, so a setting of 0 has to be given a meaning.
func ExampleNew_zeroMeansOff() {
	var configured int64

	gate, err := permitgate.New(1)
	if err == nil {
		err = gate.Resize(configured) // 0 refuses everyone until the next Resize
	}
	if err != nil {
		log.Fatal(err)
	}

	_, err = gate.TryAcquire()
	fmt.Println(err)
	// Output: permitgate: overloaded: no units available
}
