package permitgate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"runtime"
	"sync"
	"time"

	"github.com/permitgate/permitgate"
)

// Four jobs share two permits, so two run while the others wait.
func Example() {
	gate, err := permitgate.New(2, permitgate.WithQueueCapacity(10))
	if err != nil {
		log.Fatal(err)
	}

	squares := make([]int, 4)
	var jobs sync.WaitGroup
	for id := range squares {
		jobs.Go(func() {
			permit, err := gate.Acquire(context.Background())
			if err != nil {
				fmt.Println("refused:", err)
				return
			}
			defer permit.Release()
			squares[id] = id * id
		})
	}
	jobs.Wait()
	fmt.Println(squares)
	// Output: [0 1 4 9]
}

func ExampleGate_Do() {
	gate, _ := permitgate.New(8)

	err := gate.Do(context.Background(), func(context.Context) error {
		fmt.Println("active inside:", gate.Active())
		return nil
	})
	fmt.Println("active after:", gate.Active(), "error:", err)
	// Output:
	// active inside: 1
	// active after: 0 error: <nil>
}

// Weights share out something that jobs need unequally, such as memory.
func ExampleGate_AcquireN() {
	megabytes, _ := permitgate.New(100)

	permit, err := megabytes.AcquireN(context.Background(), 60)
	if err != nil {
		log.Fatal(err)
	}
	defer permit.Release()
	fmt.Println("available:", megabytes.Available())

	_, err = megabytes.AcquireN(context.Background(), 101)
	fmt.Println(err)
	// Output:
	// available: 40
	// permitgate: weight exceeds capacity: weight 101, capacity 100
}

func ExamplePermit_Shrink() {
	memory, _ := permitgate.New(1 << 20)
	permit, err := memory.AcquireN(context.Background(), 64<<10) // the largest that a page can be
	if err != nil {
		log.Fatal(err)
	}
	defer permit.Release()

	page := []byte("<p>a short page</p>")
	permit.Shrink(int64(len(page))) // serves the waiters that now fit

	fmt.Println(memory.Active())
	// Output: 19
}

func ExampleGate_TryAcquire() {
	gate, _ := permitgate.New(1)
	permit, _ := gate.TryAcquire()
	defer permit.Release()

	if _, err := gate.TryAcquire(); errors.Is(err, permitgate.ErrOverloaded) {
		fmt.Println("busy: serving from the cache")
	}
	// Output: busy: serving from the cache
}

// A short queue and a short wait absorb a burst, and refuse a lasting overload.
func ExampleWithMaxWait() {
	gate, _ := permitgate.New(1, permitgate.WithQueueCapacity(100), permitgate.WithMaxWait(time.Millisecond))
	permit, _ := gate.Acquire(context.Background())
	defer permit.Release()

	_, err := gate.Acquire(context.Background())
	fmt.Println(err)
	// Output: permitgate: overloaded: max wait ran out
}

// A gate can start small and open up as its backend gets warm.
func ExampleGate_Refill() {
	gate, _ := permitgate.New(10, permitgate.WithInitialTokens(2))
	fmt.Println("available:", gate.Available())
	for gate.Snapshot().Withheld > 0 {
		gate.Refill(5)
		fmt.Println("available:", gate.Available())
	}
	// Output:
	// available: 2
	// available: 7
	// available: 10
}

func ExampleGate_Resize() {
	gate, _ := permitgate.New(10)
	permit, _ := gate.TryAcquireN(6)

	if err := gate.Resize(4); err != nil {
		log.Fatal(err)
	}
	fmt.Println("available after the shrink:", gate.Available())
	permit.Release()
	fmt.Println("available after the release:", gate.Available())
	// Output:
	// available after the shrink: -2
	// available after the release: 4
}

// Send the waiters of a gate that is still warming up away, and let one unit in.
func ExampleGate_Reset() {
	gate, _ := permitgate.New(10, permitgate.WithInitialTokens(0))
	refusal := make(chan error)
	go func() {
		_, err := gate.Acquire(context.Background())
		refusal <- err
	}()
	for gate.Pending() == 0 {
		runtime.Gosched()
	}

	failover := errors.New("database failed over")
	if err := gate.Reset(permitgate.WithReason(failover), permitgate.WithAvailable(1)); err != nil {
		log.Fatal(err)
	}
	fmt.Println(<-refusal)
	fmt.Println("available:", gate.Available())
	// Output:
	// permitgate: gate was reset: database failed over
	// available: 1
}

// Close and then Drain is a graceful shutdown.
func ExampleGate_Drain() {
	gate, _ := permitgate.New(4)
	permit, _ := gate.TryAcquire()
	go func() {
		defer permit.Release()
		fmt.Println("last job done")
	}()

	gate.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := gate.Drain(ctx); err != nil {
		log.Fatal(err)
	}
	_, err := gate.TryAcquire()
	fmt.Println(err)
	// Output:
	// last job done
	// permitgate: gate is closed
}

func ExampleWithObserver() {
	gate, _ := permitgate.New(4, permitgate.WithObserver(permitgate.Observer{
		OnAdmit:   func(e permitgate.AdmitEvent) { fmt.Println("admitted", e.Weight) },
		OnRefuse:  func(e permitgate.RefuseEvent) { fmt.Println("refused", e.Weight, "-", e.Err) },
		OnRelease: func(e permitgate.ReleaseEvent) { fmt.Println("released", e.Weight) },
	}))

	first, _ := gate.TryAcquireN(3)
	second, _ := gate.TryAcquireN(2)
	first.Release()
	second.Release() // nil, so it does nothing
	// Output:
	// admitted 3
	// refused 2 - permitgate: overloaded: no units available
	// released 3
}

func ExampleCap() {
	prepared, _ := permitgate.NewCap(1)
	if err := prepared.Admit(); err != nil {
		log.Fatal(err)
	}
	defer prepared.Release()

	fmt.Println("outstanding:", prepared.Snapshot())
	fmt.Println(prepared.Admit())
	// Output:
	// outstanding: 1
	// permitgate: TWOPC_OUTSTANDING_LIMIT_EXCEEDED: 1 outstanding, capacity 1
}

// Work that the cap refuses goes to a degraded path.
func ExampleCap_Do() {
	prepared, _ := permitgate.NewCap(1)
	transfer := func(name string, meanwhile func()) {
		err := prepared.Do(func() error {
			meanwhile()
			fmt.Println(name, "committed")
			return nil
		})
		if errors.Is(err, permitgate.ErrLimitExceeded) {
			fmt.Println(name, "queued for a retry")
		}
	}

	transfer("first", func() { transfer("second", func() {}) })
	// Output:
	// second queued for a retry
	// first committed
}

func ExampleParseCap() {
	for _, setting := range []string{"48", "", "1.5"} {
		prepared, err := permitgate.ParseCap(setting)
		if err != nil {
			fmt.Println(err)
			continue
		}
		fmt.Println("capacity:", prepared.Capacity())
	}
	// Output:
	// capacity: 48
	// capacity: 256
	// permitgate: TWOPC_OUTSTANDING_LIMIT_EXCEEDED: capacity must be a positive 64-bit decimal integer, got "1.5"
}
