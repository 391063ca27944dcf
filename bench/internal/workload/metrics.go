package workload

import (
	"net/http"
	"net/http/httptest"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/contrib/promgate"
	"github.com/permitgate/permitgate/httpgate"
)

func init() { register(metricsWorkloads) }

func metricsWorkloads() []Workload {
	measured := func(newLimiter func(...adaptive.Option) *adaptive.Limiter) middleware {
		return func(next http.Handler) http.Handler {
			return httpgate.Limit(newLimiter(adaptive.WithObserver(prometheusObserver())))(next)
		}
	}
	return []Workload{{
		Name: "http1-promgate", Ops: 50_000,
		Sides: []Side{
			{Adaptive, withinRequest((*httptest.Server).Start, measured(newAdaptive))},
			{adaptiveTimed, withinRequest((*httptest.Server).Start, measured(newTimedAdaptive))},
			{Failsafe, withinRequest((*httptest.Server).Start, limitFailsafe)},
		},
		Comparisons: []Comparison{{Adaptive, Failsafe, 1.4}, {adaptiveTimed, Failsafe, 0}},
	}, scaling("promgate", func() permitgate.Limiter { return newGate(roomy, permitgate.WithObserver(prometheusObserver())) })}
}

func prometheusObserver() permitgate.Observer {
	metrics, err := promgate.New("bench")
	check(err)
	return metrics.Observer()
}
