package overload

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/retrypolicy"

	failsafego "github.com/failsafe-go/failsafe-go"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bench/overload/sim"
)

// These are the numbers of the recipes in docs/guide/services.md.
const (
	maxAttempts  = 4
	firstBackoff = 25 * time.Millisecond
	maxBackoff   = 250 * time.Millisecond
	maxTokens    = 10
	tokenRatio   = 0.1
)

func once() sim.Retrier {
	return func(_ context.Context, attempt func() error) error { return attempt() }
}

// unthrottled is gRPC's retry policy with no throttling.
func unthrottled() sim.Retrier { return backingOff(func(error) bool { return true }) }

// throttled follows gRPC's retry throttling, in which a final refusal costs a token too.
// examples/chain runs the real one.
func throttled() sim.Retrier {
	var mu sync.Mutex
	tokens := float64(maxTokens)
	return backingOff(func(err error) bool {
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			tokens = min(tokens+tokenRatio, maxTokens)
		} else if errors.Is(err, permitgate.ErrOverloaded) {
			tokens = max(tokens-1, 0)
		}
		return tokens > maxTokens/2
	})
}

// backingOff tells mayRetry of each attempt's result.
func backingOff(mayRetry func(error) bool) sim.Retrier {
	return func(ctx context.Context, attempt func() error) error {
		for attempts, backoff := 1, firstBackoff; ; attempts, backoff = attempts+1, min(2*backoff, maxBackoff) {
			err := attempt()
			if !mayRetry(err) || !sim.Retryable(err) || attempts == maxAttempts {
				return err
			}
			if pause(ctx, backoff); ctx.Err() != nil {
				return ctx.Err()
			}
		}
	}
}

// pause sleeps for a fifth more or less than the backoff, or until ctx ends.
func pause(ctx context.Context, backoff time.Duration) {
	select {
	case <-time.After(time.Duration(float64(backoff) * (0.8 + 0.4*rand.Float64()))):
	case <-ctx.Done():
	}
}

// budgeted is failsafe-go's retry policy, as the HTTP recipe sets it up.
func budgeted() sim.Retrier {
	policy := retrypolicy.NewBuilder[struct{}]().
		HandleIf(func(_ struct{}, err error) bool { return sim.Retryable(err) }).
		WithMaxAttempts(maxAttempts).WithBudget(budget.New()).
		OnRetry(func(e failsafego.ExecutionEvent[struct{}]) { pause(e.Context(), firstBackoff<<(e.Retries()-1)) }).
		ReturnLastFailure().
		Build()
	return func(ctx context.Context, attempt func() error) error {
		err := failsafego.With(policy).WithContext(ctx).Run(func() error {
			if err := ctx.Err(); err != nil { // it ended in the pause, and a transport would send nothing
				return err
			}
			return attempt()
		})
		if errors.Is(err, budget.ErrExceeded) {
			return permitgate.ErrOverloaded
		}
		return err
	}
}
