package permitgate_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/permitgate/permitgate"
)

func ExampleDryRun() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{ReplaceAttr: withoutTime}))

	gate, err := permitgate.New(1, permitgate.WithQueueCapacity(0), permitgate.WithObserver(permitgate.Observer{
		OnRefuse: func(e permitgate.RefuseEvent) {
			logger.Warn("refused", "outcome", permitgate.OutcomeOf(e.Err), "key", e.Key, "dry_run", e.DryRun)
		},
	}))
	if err != nil {
		log.Fatal(err)
	}
	limiter := permitgate.DryRun(gate)

	for _, tenant := range []string{"first", "second", "third"} {
		if tenant == "third" {
			limiter.Enforce(true)
		}
		_, permit, err := permitgate.Acquire(context.Background(), limiter, permitgate.Request{Key: tenant})
		defer permit.Release()
		fmt.Println(tenant, err)
	}
	// Output:
	// first <nil>
	// level=WARN msg=refused outcome=queue_full key=second dry_run=true
	// second <nil>
	// level=WARN msg=refused outcome=queue_full key=third dry_run=false
	// third permitgate: overloaded: queue is full
}

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}
