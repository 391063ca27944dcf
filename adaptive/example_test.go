package adaptive_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
)

func query(context.Context) error { return nil }

func Example() {
	ctx := context.Background()

	limiter, err := adaptive.New()
	if err != nil {
		log.Fatal(err)
	}
	err = limiter.Do(ctx, query)
	if errors.Is(err, permitgate.ErrOverloaded) {
		fmt.Println("try again later")
	}

	s := limiter.Snapshot()
	fmt.Println(err, s.Limit, s.Reason)
	// Output: <nil> 16 initial
}

func ExampleWithOverloadTest() {
	errTooManyConnections := errors.New("too many connections")

	limiter, err := adaptive.New(adaptive.WithOverloadTest(func(err error) bool {
		return adaptive.IsOverload(err) || errors.Is(err, errTooManyConnections)
	}))
	if err != nil {
		log.Fatal(err)
	}

	for range 1000 {
		_ = limiter.Do(context.Background(), func(context.Context) error { return errTooManyConnections })
	}
	fmt.Println(limiter.Snapshot().Limit, limiter.Snapshot().Reason)
	// Output: 1 overload
}
