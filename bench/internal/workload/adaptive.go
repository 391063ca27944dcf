package workload

import (
	"context"
	"errors"
	"fmt"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
)

func init() {
	register(func() []Workload { return []Workload{selfTuning(1), selfTuning(2), selfTuningRefusal()} })
}

func newAdaptive(opts ...adaptive.Option) *adaptive.Limiter {
	l, err := adaptive.New(opts...)
	check(err)
	return l
}

// adaptiveTimed names the sides that use newTimedAdaptive.
const adaptiveTimed = "adaptive-timed"

// newTimedAdaptive returns a limiter that times every call. By default a limiter times only a
// sample of calls as quick as a benchmark's, which would hide what slower or busier traffic
// pays. A greatest limit turns the sampling off, at the price of a second gate. Calls of 200 µs
// or more also yield the processor once, which no workload with room to spare includes.
func newTimedAdaptive(opts ...adaptive.Option) *adaptive.Limiter {
	return newAdaptive(append(opts, adaptive.WithMaxLimit(roomy))...)
}

// selfTuning has n callers on self-tuning limits that leave room for all.
func selfTuning(n int) Workload {
	const acquire, failsafe = "acquire", "failsafe-adaptive"
	return Workload{
		Name: fmt.Sprintf("adaptive-%d", n), Ops: 300_000,
		Sides: []Side{
			{Adaptive, handling(n, func(int64) handler { return warm(adaptiveHandler(newAdaptive())) })},
			{acquire, handling(n, func(int64) handler { return warm(finishingHandler(newAdaptive())) })},
			{adaptiveTimed, handling(n, func(int64) handler { return adaptiveHandler(newTimedAdaptive()) })},
			{XSync, handling(n, xsyncHandler)},
			{failsafe, handling(n, failsafeAdaptiveHandler)},
		},
		Comparisons: []Comparison{
			{Adaptive, XSync, 0.75}, {acquire, XSync, 0.5}, {adaptiveTimed, XSync, 0},
			{Adaptive, failsafe, 2}, {adaptiveTimed, failsafe, 0}, {Adaptive, Earlier, 0},
		},
	}
}

func warm(handle handler) handler {
	warmUp(func() {
		_, err := handle(context.Background(), 0)
		check(err)
	})
	return handle
}

//go:noinline
func adaptiveHandler(l *adaptive.Limiter) handler {
	return func(ctx context.Context, n int) (result int, err error) {
		err = l.Do(ctx, func(context.Context) error {
			result = n + 1
			return nil
		})
		return result, err
	}
}

// finishingHandler reports each result, since a limiter times every call of a route on which
// it has seen no success.
//
//go:noinline
func finishingHandler(l permitgate.Limiter) handler {
	return func(ctx context.Context, n int) (int, error) {
		_, permit, err := permitgate.Acquire(ctx, l, permitgate.Request{})
		defer permit.Release()
		permit.Finish(nil)
		return n + 1, err
	}
}

// failsafeAdaptiveHandler uses permits, which cost less than failsafe-go's executor.
//
//go:noinline
func failsafeAdaptiveHandler(int64) handler {
	l := adaptivelimiter.NewBuilder[any]().Build()
	return func(ctx context.Context, n int) (int, error) {
		permit, err := l.AcquirePermit(ctx)
		if err != nil {
			return 0, err
		}
		defer permit.Record()
		return n + 1, nil
	}
}

// selfTuningRefusal has one caller ask a limiter that is full and has no queue. x/sync has
// no such refusal, so the peer is its admission, as for the calls that find room.
func selfTuningRefusal() Workload {
	refused := func(ops int) Sample {
		l := newAdaptive(adaptive.WithMaxLimit(1), adaptive.WithQueueCapacity(0))
		_, holder, err := permitgate.Acquire(context.Background(), l, permitgate.Request{})
		check(err)
		defer holder.Release()
		return callers(1, ops, func(ctx context.Context, _, ops int) {
			var err error
			for range ops {
				err = l.Do(ctx, func(context.Context) error { return nil })
			}
			expect(errors.Is(err, permitgate.ErrQueueFull))
		})
	}
	return Workload{
		Name: "adaptive-refused", Ops: 300_000,
		Sides:       []Side{{Adaptive, refused}, {XSync, handling(1, xsyncHandler)}},
		Comparisons: []Comparison{{Adaptive, XSync, 0.75}, {Adaptive, Earlier, 0}},
	}
}
