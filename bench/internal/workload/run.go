package workload

import (
	"context"
	"fmt"

	"github.com/permitgate/permitgate"
)

func init() { register(limiterWorkloads) }

func limiterWorkloads() []Workload { return []Workload{throughLimiter(1), throughLimiter(2)} }

// throughLimiter has n callers reach a gate through the Limiter interface.
func throughLimiter(n int) Workload {
	return Workload{
		Name: fmt.Sprintf("run-%d", n), Ops: 1_000_000,
		Sides: []Side{
			{"run", handling(n, func(capacity int64) handler { return runHandler(newGate(capacity)) })},
			{"run-in-middleware", handling(n, func(capacity int64) handler { return runMiddleware(newGate(capacity)) })},
			{"run-wrapped", handling(n, func(capacity int64) handler { return runHandler(wrapped{newGate(capacity)}) })},
			{"run-forwarded", handling(n, func(capacity int64) handler { return runHandler(&forwarding{newGate(capacity)}) })},
			{"acquire", handling(n, func(capacity int64) handler { return acquireHandler(newGate(capacity)) })},
			{XSync, handling(n, xsyncHandler)},
		},
		Comparisons: []Comparison{
			{"run", XSync, 1.1}, {"run-in-middleware", XSync, 1.1}, {"run-wrapped", XSync, 0.9}, {"acquire", XSync, 0.9},
			{"run-forwarded", XSync, 0},
			{"run", Earlier, noSlower}, {"run-wrapped", Earlier, noSlower}, {"run-forwarded", Earlier, noSlower}, {"acquire", Earlier, noSlower},
		},
	}
}

// wrapped hides a gate from the short cut that Run takes for one, and so costs
// what any other limiter does.
type wrapped struct{ *permitgate.Gate }

// forwarding is the guide's kind of wrapper. Its own Enter copies the grant once more.
type forwarding struct{ next permitgate.Limiter }

func (f *forwarding) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	return f.next.Enter(ctx, r)
}

//go:noinline
func runHandler(l permitgate.Limiter) handler {
	return func(ctx context.Context, n int) (result int, err error) {
		err = permitgate.Run(ctx, l, permitgate.Request{}, func(context.Context) error {
			result = n + 1
			return nil
		})
		return result, err
	}
}

// runMiddleware is inlined, like doMiddleware.
func runMiddleware(l permitgate.Limiter) handler {
	return func(ctx context.Context, n int) (result int, err error) {
		err = permitgate.Run(ctx, l, permitgate.Request{}, func(context.Context) error {
			result = n + 1
			return nil
		})
		return result, err
	}
}

//go:noinline
func acquireHandler(l permitgate.Limiter) handler {
	return func(ctx context.Context, n int) (int, error) {
		_, permit, err := permitgate.Acquire(ctx, l, permitgate.Request{})
		defer permit.Release()
		return n + 1, err
	}
}
