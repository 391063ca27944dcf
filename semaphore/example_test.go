package semaphore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/permitgate/permitgate/semaphore"
)

// At most three goroutines run at once. Taking the whole size at the end waits
// for the last of them.
func Example() {
	const workers = 3
	ctx := context.Background()
	sem := semaphore.NewWeighted(workers)

	squares := make([]int, 8)
	for i := range squares {
		if err := sem.Acquire(ctx, 1); err != nil {
			log.Fatal(err)
		}
		go func() {
			defer sem.Release(1)
			squares[i] = i * i
		}()
	}
	if err := sem.Acquire(ctx, workers); err != nil {
		log.Fatal(err)
	}
	fmt.Println(squares)
	// Output: [0 1 4 9 16 25 36 49]
}

func ExampleWeighted_TryAcquire() {
	megabytes := semaphore.NewWeighted(100)
	fmt.Println(megabytes.TryAcquire(70))
	fmt.Println(megabytes.TryAcquire(40))
	megabytes.Release(70)
	fmt.Println(megabytes.TryAcquire(40))
	// Output:
	// true
	// false
	// true
}
