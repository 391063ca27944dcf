package main

import (
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/fallback"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"google.golang.org/grpc"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

// These are the recipes of docs/guide/services.md.

var throttledRetries = grpc.WithDefaultServiceConfig(`{
	"methodConfig": [{"name": [{}], "retryPolicy": {
		"maxAttempts": 4, "initialBackoff": "0.025s", "maxBackoff": "0.25s", "backoffMultiplier": 2,
		"retryableStatusCodes": ["RESOURCE_EXHAUSTED", "UNAVAILABLE"]
	}}],
	"retryThrottling": {"maxTokens": 10, "tokenRatio": 0.1}
}`)

func withBudgetedRetries(next http.RoundTripper) http.RoundTripper {
	policy := retrypolicy.NewBuilder[*http.Response]().
		HandleIf(func(response *http.Response, _ error) bool { return httpgate.Retryable(response) }).
		WithMaxAttempts(4).WithBudget(budget.New()).
		OnRetryScheduled(func(e failsafe.ExecutionScheduledEvent[*http.Response]) { discard(e.LastResult()) }).
		OnRetry(backOff).
		ReturnLastFailure().
		Build()
	overBudget := fallback.NewBuilderWithError[*http.Response](permitgate.ErrOverloaded).HandleErrors(budget.ErrExceeded).Build()
	retrying := failsafehttp.NewRoundTripper(next, overBudget, policy)
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		if r.Header.Get("Upgrade") != "" { // failsafe-go would make a WebSocket's connection read-only
			return next.RoundTrip(r)
		}
		return retrying.RoundTrip(r)
	})
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// backOff takes the place of WithBackoff, whose pause does not count against the budget.
// Retries that are refused at once would then take almost none of it, and never be stopped.
func backOff(e failsafe.ExecutionEvent[*http.Response]) {
	pause := 10 * time.Millisecond << e.Retries() // 20, 40 and 80 ms, and up to half as much again
	select {
	case <-time.After(pause + rand.N(pause/2)):
	case <-e.Context().Done():
	}
}

// discard frees the permit of a response that nobody will see. It reads a short body first,
// or each retry would cost the overloaded server a new connection.
func discard(response *http.Response) {
	_, _ = io.CopyN(io.Discard, response.Body, 4<<10)
	_ = response.Body.Close()
}

// refusalIn returns the error that a response stands for, or nil if it is no refusal.
func refusalIn(response *http.Response) error {
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		return permitgate.ErrKeyLimit
	case http.StatusServiceUnavailable:
		return permitgate.ErrOverloaded
	}
	return nil
}

// The rest are what the demo compares the recipes with: the same retries, with no budget.

var eagerRetries = grpc.WithDefaultServiceConfig(`{
	"methodConfig": [{"name": [{}], "retryPolicy": {
		"maxAttempts": 4, "initialBackoff": "0.025s", "maxBackoff": "0.25s", "backoffMultiplier": 2,
		"retryableStatusCodes": ["RESOURCE_EXHAUSTED", "UNAVAILABLE"]
	}}]
}`)

func withEagerRetries(next http.RoundTripper) http.RoundTripper {
	return failsafehttp.NewRoundTripper(next, retrypolicy.NewBuilder[*http.Response]().
		HandleIf(func(response *http.Response, _ error) bool { return httpgate.Retryable(response) }).
		WithMaxAttempts(4).WithBackoff(25*time.Millisecond, 250*time.Millisecond).WithJitterFactor(0.2).
		OnRetryScheduled(func(e failsafe.ExecutionScheduledEvent[*http.Response]) { discard(e.LastResult()) }).
		ReturnLastFailure().Build())
}
