package telemetry_test

import (
	"context"
	"fmt"
	"log"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/telemetry"
)

func ExampleObserve() {
	slots, err := permitgate.NewCap(1)
	if err != nil {
		log.Fatal(err)
	}
	limiter, err := telemetry.Observe(slots, permitgate.Observer{
		OnRefuse: func(e permitgate.RefuseEvent) { fmt.Println(e.Key, permitgate.OutcomeOf(e.Err)) },
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, key := range []string{"first", "second"} {
		_, permit, _ := permitgate.Acquire(context.Background(), limiter, permitgate.Request{Key: key})
		defer permit.Release()
	}
	// Output: second limit_exceeded
}
