package backpressure_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/permitgate/permitgate/backpressure"
)

// The producer takes a permit for each item, and the consumer releases it. The
// channel is as large as the ceiling, so only the gate makes the producer wait.
func Example() {
	gate, err := backpressure.New(backpressure.WithCapacity(2), backpressure.WithCeiling(4))
	if err != nil {
		log.Fatal(err)
	}
	type item struct {
		n      int
		permit *backpressure.Permit
	}
	items := make(chan item, 4)
	go func() {
		defer close(items)
		for n := 1; n <= 10; n++ {
			permit, err := gate.Acquire(context.Background())
			if err != nil {
				log.Fatal(err)
			}
			items <- item{n, permit}
		}
	}()

	sum := 0
	for it := range items {
		sum += it.n
		it.permit.Release()
	}
	fmt.Println(sum)
	// Output: 55
}

// With its capacity stuck, the gate lends to a producer that waits, and takes
// the loan back as units are released.
func ExampleGate_Snapshot() {
	gate, err := backpressure.New(backpressure.WithCapacity(10), backpressure.WithRefillInterval(time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	show := func() {
		s := gate.Snapshot()
		fmt.Printf("active %d, capacity %d, lent %d\n", s.Active, s.Capacity, s.Lent)
	}

	stuck, _ := gate.AcquireN(context.Background(), 10)
	defer stuck.Release()
	borrowed, _ := gate.AcquireN(context.Background(), 5)
	show()
	borrowed.Release()
	show()
	// Output:
	// active 15, capacity 15, lent 5
	// active 10, capacity 10, lent 0
}
