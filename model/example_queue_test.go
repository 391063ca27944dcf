package model_test

import (
	"fmt"
	"time"

	"github.com/permitgate/permitgate/model"
)

// An urgent caller takes the only place in the queue, and times out in its turn.
func ExampleGate_AcquireAt() {
	config := model.Defaults(1)
	config.QueueCapacity, config.MaxWait = 1, time.Second
	gate, _ := model.New(config)

	const holder, report, checkout = 1, 2, 3
	gate, _ = gate.AcquireAt(0, holder, 1, false)
	gate, _ = gate.AcquireAt(-64, report, 1, false)
	gate, out := gate.AcquireAt(64, checkout, 1, false)
	fmt.Println(out.Result, out.Woken)

	_, out = gate.Sleep(time.Second)
	fmt.Println(out.Woken)
	// Output:
	// waiting [{2 queue full}]
	// [{3 wait timeout}]
}
