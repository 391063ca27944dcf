package workload

import (
	"context"
	"fmt"

	"github.com/failsafe-go/failsafe-go/adaptivelimiter"

	"github.com/permitgate/permitgate/adaptive"
)

func init() { register(func() []Workload { return []Workload{selfTuning(1), selfTuning(2)} }) }

// selfTuning has n callers on self-tuning limits with their default settings, which
// leave room for all.
func selfTuning(n int) Workload {
	return Workload{
		Name: fmt.Sprintf("adaptive-%d", n), Ops: 300_000,
		Sides:       []Side{{"adaptive", handling(n, adaptiveHandler)}, {Failsafe, handling(n, failsafeAdaptiveHandler)}},
		Comparisons: []Comparison{{"adaptive", Failsafe, 2}, {"adaptive", Earlier, 0}},
	}
}

//go:noinline
func adaptiveHandler(int64) handler {
	l, err := adaptive.New()
	check(err)
	return func(ctx context.Context, n int) (result int, err error) {
		err = l.Do(ctx, func(context.Context) error {
			result = n + 1
			return nil
		})
		return result, err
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
