package twopc_test

import (
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/twopc"
)

func Example() {
	limit, err := permitgate.ParseCap("1") // from the configuration
	if err != nil {
		log.Fatal(err)
	}
	budget, err := twopc.New(limit.Capacity())
	if err != nil {
		log.Fatal(err)
	}

	// The first order prepares, but a participant misses the commit. Its slot
	// stays taken after the call has returned.
	fmt.Println(budget.Admit("order-1"))
	if err := budget.Admit("order-2"); errors.Is(err, permitgate.ErrOverloaded) {
		fmt.Println(err)
	}

	// A retry gets the commit through.
	budget.Release("order-1")
	fmt.Println(budget.Admit("order-2"))
	// Output:
	// <nil>
	// permitgate: TWOPC_OUTSTANDING_LIMIT_EXCEEDED: 1 outstanding, capacity 1
	// <nil>
}

func ExampleBudget_Adopt() {
	budget, err := twopc.New(1)
	if err != nil {
		log.Fatal(err)
	}

	// What the databases list as prepared at start-up.
	budget.Adopt("order-8", time.Hour)
	budget.Adopt("order-7", 2*time.Hour)

	for _, slot := range budget.Slots() {
		fmt.Println(slot.ID, slot.Age.Round(time.Hour))
	}
	fmt.Println(budget.Admit("order-9"))
	// Output:
	// order-7 2h0m0s
	// order-8 1h0m0s
	// permitgate: TWOPC_OUTSTANDING_LIMIT_EXCEEDED: 2 outstanding, capacity 1
}
