package bulkhead_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
)

func ExampleNewKeyed() {
	tenants, err := bulkhead.NewKeyed(2, bulkhead.WithTotal(10), bulkhead.WithMaxWait(50*time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	noisy, err := tenants.TryAcquireN("noisy", 2)
	if err != nil {
		log.Fatal(err)
	}
	defer noisy.Release()

	_, err = tenants.TryAcquire("noisy")
	fmt.Println("noisy is refused:", errors.Is(err, permitgate.ErrOverloaded))

	err = tenants.Do(context.Background(), "quiet", func(context.Context) error {
		fmt.Println("quiet is served; units in use:", tenants.Snapshot().Active)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// noisy is refused: true
	// quiet is served; units in use: 3
}

func ExampleWithPartitioner() {
	plans, err := bulkhead.New(2, 8, bulkhead.WithPartitioner(func(customer string) int {
		if strings.HasPrefix(customer, "trial-") {
			return 1
		}
		return 0
	}))
	if err != nil {
		log.Fatal(err)
	}
	permit, err := plans.AcquireN(context.Background(), "trial-17", 5)
	if err != nil {
		log.Fatal(err)
	}
	defer permit.Release()

	for _, partition := range plans.Partitions() {
		fmt.Printf("partition %d has %d available\n", partition.Index, partition.Available)
	}
	// Output:
	// partition 0 has 8 available
	// partition 1 has 3 available
}

func ExampleBulkhead_Drain() {
	hosts, err := bulkhead.New(16, 4)
	if err != nil {
		log.Fatal(err)
	}
	permit, err := hosts.TryAcquire("db-1")
	if err != nil {
		log.Fatal(err)
	}
	go permit.Release()

	hosts.Close()
	fmt.Println(hosts.Drain(context.Background()), hosts.Snapshot().Active)
	// Output: <nil> 0
}
