package model_test

import (
	"fmt"

	"github.com/permitgate/permitgate/model"
)

// In a strict FIFO gate, a heavy waiter that leaves lets in the one behind it.
func Example() {
	config := model.Defaults(2)
	config.MaxBypass = 0
	gate, _ := model.New(config)

	const holder, heavy, light = 1, 2, 3
	gate, _ = gate.AcquireAt(0, holder, 1, false)
	gate, _ = gate.AcquireAt(0, heavy, 2, false)
	gate, out := gate.AcquireAt(0, light, 1, false)
	fmt.Println(out.Result)

	gate, out = gate.Cancel(heavy)
	fmt.Println(out.Woken, gate.Snapshot().Available)
	// Output:
	// waiting
	// [{2 context done} {3 ok}] 0
}

func ExampleCap() {
	limit, _ := model.NewCap(1)
	limit, first := limit.Admit()
	limit, second := limit.Admit()
	fmt.Printf("%v, %v, %d left\n", first, second, limit.Release().Release().Snapshot())
	// Output: ok, limit exceeded, 0 left
}
