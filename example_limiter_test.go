package permitgate_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/bulkhead"
)

// Code that takes a Limiter works with every limiter, and with a fake.
func ExampleRun() {
	var limiter permitgate.Limiter
	limiter, _ = permitgate.New(8)
	ctx := context.Background()
	checkout := func(context.Context) error { return errors.New("card declined") }

	request := permitgate.Request{Key: "acme", Priority: permitgate.PriorityHigh}
	err := permitgate.Run(ctx, limiter, request, checkout)

	fmt.Println(err)
	// Output: card declined
}

// Each tenant may run 4 calls, and all of them share a limit that tunes itself.
func ExampleChain() {
	tenants, tenantsErr := bulkhead.NewKeyed(4)
	total, totalErr := adaptive.New()
	if err := errors.Join(tenantsErr, totalErr); err != nil {
		log.Fatal(err)
	}
	limiter := permitgate.Chain(tenants, total)

	err := permitgate.Run(context.Background(), limiter, permitgate.Request{Key: "acme"}, func(context.Context) error {
		fmt.Println(tenants.Levels().Active, total.Levels().Active)
		return nil
	})
	fmt.Println(err)
	// Output:
	// 1 1
	// <nil>
}

// This regulator halves its gate's limit when the backend times out.
func ExampleRegulator() {
	var gate *permitgate.Gate
	gate, err := permitgate.New(64, permitgate.WithRegulator(permitgate.Regulator{
		Finish: func(_ permitgate.Request, _ permitgate.Admission, result error) {
			if errors.Is(result, context.DeadlineExceeded) {
				_ = gate.Resize(max(1, gate.Capacity()/2))
			}
		},
	}))
	if err != nil {
		log.Fatal(err)
	}
	_ = gate.Do(context.Background(), func(context.Context) error { return context.DeadlineExceeded })

	fmt.Println(gate.Capacity())
	// Output: 32
}

func ExampleAcquire() {
	limiter, _ := permitgate.NewCap(8)
	render := func(context.Context) (string, error) { return "report", nil }
	export := func(ctx context.Context) error {
		ctx, permit, err := permitgate.Acquire(ctx, limiter, permitgate.Request{Weight: 4})
		if err != nil {
			return err
		}
		defer permit.Release() // in case of a panic

		report, err := render(ctx)
		permit.Finish(err) // sending it takes long, and needs no permit
		fmt.Println("sending the", report, "with", limiter.Snapshot(), "slots taken")
		return err
	}
	if err := export(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output: sending the report with 0 slots taken
}

// fake refuses with its error, or admits if that is nil.
type fake struct{ err error }

func (f fake) Enter(context.Context, permitgate.Request) (permitgate.Grant, error) {
	return permitgate.Grant{}, f.err
}

func ExampleLimiter_fake() {
	err := permitgate.Run(context.Background(), fake{permitgate.ErrQueueFull}, permitgate.Request{},
		func(context.Context) error { return nil })
	fmt.Println(permitgate.OutcomeOf(err))
	// Output: queue_full
}

// byPriority gives low priorities a limiter of their own.
type byPriority struct{ low, rest permitgate.Limiter }

func (b byPriority) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	if r.Priority < permitgate.PriorityNormal {
		return b.low.Enter(ctx, r)
	}
	return b.rest.Enter(ctx, r)
}

func ExampleLimiter_routing() {
	rest, _ := permitgate.New(8)
	limiter := byPriority{low: fake{permitgate.ErrUnavailable}, rest: rest}
	for _, priority := range []permitgate.Priority{permitgate.PriorityLow, permitgate.PriorityHigh} {
		_, permit, err := permitgate.Acquire(context.Background(), limiter, permitgate.Request{Priority: priority})
		fmt.Println(permitgate.OutcomeOf(err))
		permit.Release()
	}
	// Output:
	// unavailable
	// admitted
}

// oneAtATime ignores the weight, the key and the priority.
type oneAtATime chan struct{}

func (slot oneAtATime) Enter(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
	select {
	case slot <- struct{}{}:
		return permitgate.Grant{Owner: permitgate.OwnerFunc(func(error) { <-slot })}, nil
	case <-ctx.Done():
		return permitgate.Grant{}, ctx.Err()
	}
}

func ExampleOwnerFunc() {
	slot := make(oneAtATime, 1)
	err := permitgate.Run(context.Background(), slot, permitgate.Request{}, func(context.Context) error {
		fmt.Println("taken inside:", len(slot))
		return nil
	})
	fmt.Println("taken after:", len(slot), "error:", err)
	// Output:
	// taken inside: 1
	// taken after: 0 error: <nil>
}
