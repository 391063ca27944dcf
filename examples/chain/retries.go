package main

import (
	"net/http"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"google.golang.org/grpc"

	"github.com/permitgate/permitgate/httpgate"
)

// The first two are the recipes of docs/guide/services.md.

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
		WithMaxAttempts(4).WithBackoff(25*time.Millisecond, 250*time.Millisecond).WithJitterFactor(0.2).
		WithBudget(budget.New()).
		OnRetryScheduled(closeRefusal).
		ReturnLastFailure().
		Build()
	return failsafehttp.NewRoundTripper(next, policy)
}

// closeRefusal frees the connection and the permit of a response that nobody will see.
func closeRefusal(e failsafe.ExecutionScheduledEvent[*http.Response]) {
	_ = e.LastResult().Body.Close()
}

// The other two make as many attempts, however many of those fail.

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
		OnRetryScheduled(closeRefusal).ReturnLastFailure().Build())
}
