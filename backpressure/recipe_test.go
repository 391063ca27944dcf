package backpressure_test

import (
	"context"
	"fmt"
	"iter"
	"log"
	"strings"

	"github.com/permitgate/permitgate/backpressure"
)

type job struct {
	line   string
	permit *backpressure.Permit
}

func ingest(ctx context.Context, lines iter.Seq[string], store func(string)) error {
	gate, err := backpressure.New(backpressure.WithCapacity(64))
	if err != nil {
		return err
	}
	jobs := make(chan job, gate.Snapshot().Ceiling) // so that only the gate blocks
	defer close(jobs)
	go func() {
		for j := range jobs {
			store(j.line)
			j.permit.Release()
		}
	}()

	for line := range lines {
		permit, err := gate.Acquire(ctx)
		if err != nil {
			return err
		}
		jobs <- job{line, permit}
	}
	return gate.Drain(ctx)
}

// The drain makes the producer wait until the consumer has stored every line.
func Example_ingest() {
	lines := strings.FieldsSeq("one two three")
	if err := ingest(context.Background(), lines, func(line string) { fmt.Println(line) }); err != nil {
		log.Fatal(err)
	}
	// Output:
	// one
	// two
	// three
}
