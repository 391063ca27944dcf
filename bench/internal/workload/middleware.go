package workload

import (
	"context"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/failsafehttp"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

func init() { register(middlewareWorkloads) }

func middlewareWorkloads() []Workload { return []Workload{httpAdmitted(), httpRefused()} }

// httpAdmitted is a middleware's cost for each request, with no network.
func httpAdmitted() Workload {
	limited := func() http.Handler { return httpgate.Limit(newGate(1))(noContent) }
	return Workload{
		Name: "http-admitted", Ops: 100_000,
		Sides: []Side{
			{"limit", serving(limited, new(http.Server), http.StatusNoContent)},
			{"limit-with-timeouts", serving(limited, &http.Server{WriteTimeout: time.Minute}, http.StatusNoContent)},
			{"limit-learning", serving(func() http.Handler {
				return httpgate.Limit(learningGate{newGate(1)})(noContent)
			}, new(http.Server), http.StatusNoContent)},
			{Failsafe, serving(func() http.Handler {
				return failsafehttp.NewHandler(noContent, bulkhead.New[*http.Response](1)) //nolint:bodyclose // only a type argument
			}, new(http.Server), http.StatusNoContent)},
			{"bare", serving(func() http.Handler { return noContent }, new(http.Server), http.StatusNoContent)},
		},
		Comparisons: []Comparison{
			{"limit", Failsafe, 2}, {"limit-with-timeouts", Failsafe, 2}, {"limit-learning", Failsafe, 0}, {"limit", "bare", 0},
		},
	}
}

// httpRefused has a bare handler that refuses by itself.
func httpRefused() Workload {
	return Workload{
		Name: "http-refused", Ops: 100_000,
		Sides: []Side{
			{"limit", serving(func() http.Handler {
				return httpgate.Limit(newGate(1, permitgate.WithInitialTokens(0), permitgate.WithQueueCapacity(0)))(noContent)
			}, new(http.Server), http.StatusServiceUnavailable)},
			{Failsafe, serving(func() http.Handler {
				full := bulkhead.New[*http.Response](1) //nolint:bodyclose // only a type argument
				expect(full.TryAcquirePermit())
				return failsafehttp.NewHandler(noContent, full)
			}, new(http.Server), http.StatusTooManyRequests)},
			{"bare", serving(func() http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
					http.Error(w, "Service Unavailable", http.StatusServiceUnavailable)
				})
			}, new(http.Server), http.StatusServiceUnavailable)},
		},
		Comparisons: []Comparison{{"limit", Failsafe, 0}, {"limit", "bare", 0}},
	}
}

var noContent = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })

// A learningGate shows what finding out the results costs, apart from using them.
type learningGate struct{ *permitgate.Gate }

func (learningGate) Learns() bool { return true }

// serving gives the handler a request whose context is like a server's.
func serving(newHandler func() http.Handler, server *http.Server, status int) func(int) Sample {
	return func(ops int) Sample {
		h, w := newHandler(), &statusWriter{header: http.Header{}}
		ctx, cancel := context.WithCancel(context.WithValue(context.Background(), http.ServerContextKey, server))
		defer cancel()
		r := httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
		return timed(ops, func() {
			for range ops {
				w.status = 0
				h.ServeHTTP(w, r)
				expect(w.status == status)
			}
		})
	}
}

type statusWriter struct {
	header http.Header
	status int
}

func (w *statusWriter) Header() http.Header         { return w.header }
func (w *statusWriter) WriteHeader(status int)      { w.status = status }
func (w *statusWriter) Write(p []byte) (int, error) { return len(p), nil }
