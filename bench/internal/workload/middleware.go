package workload

import (
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/failsafe-go/failsafe-go/bulkhead"
	"github.com/failsafe-go/failsafe-go/failsafehttp"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

// What a middleware costs depends on which methods its ResponseWriter has, and on how
// deep its request's context is. So these workloads take both from a real server.

func init() { register(middlewareWorkloads) }

func middlewareWorkloads() []Workload {
	return []Workload{
		admitting("http1", func(s *httptest.Server) { s.Start() }),
		admitting("http2", func(s *httptest.Server) {
			s.EnableHTTP2 = true
			s.StartTLS()
		}),
		admitting("http1-timeouts", func(s *httptest.Server) {
			s.Config.ReadTimeout, s.Config.WriteTimeout = time.Hour, time.Hour
			s.Start()
		}),
		routed(), behindWrapper(),
	}
}

// A middleware wraps a handler in a new limiter that has room for every request.
type middleware func(next http.Handler) http.Handler

func limitAdaptive(next http.Handler) http.Handler { return httpgate.Limit(newAdaptive())(next) }
func limitTimed(next http.Handler) http.Handler    { return httpgate.Limit(newTimedAdaptive())(next) }
func limitGate(next http.Handler) http.Handler     { return httpgate.Limit(newGate(roomy))(next) }
func unlimited(next http.Handler) http.Handler     { return next }

func limitFailsafe(next http.Handler) http.Handler {
	return failsafehttp.NewHandler(next, bulkhead.New[*http.Response](roomy)) //nolint:bodyclose // only a type argument
}

// refuseGate and refuseFailsafe have no room, and no queue.
func refuseGate(next http.Handler) http.Handler {
	return httpgate.Limit(newGate(1, permitgate.WithInitialTokens(0), permitgate.WithQueueCapacity(0)))(next)
}

func refuseFailsafe(next http.Handler) http.Handler {
	full := bulkhead.New[*http.Response](1) //nolint:bodyclose // only a type argument
	expect(full.TryAcquirePermit())
	return failsafehttp.NewHandler(next, full)
}

// admitting is a middleware's own cost for a request, on the server that start starts.
func admitting(name string, start func(*httptest.Server)) Workload {
	return Workload{
		Name: name, Ops: 50_000,
		Sides: []Side{
			{Adaptive, withinRequest(start, limitAdaptive)},
			{adaptiveTimed, withinRequest(start, limitTimed)},
			{Gate, withinRequest(start, limitGate)},
			{Failsafe, withinRequest(start, limitFailsafe)},
		},
		Comparisons: []Comparison{{Adaptive, Failsafe, 2}, {adaptiveTimed, Failsafe, 0}, {Gate, Failsafe, 2}, {Adaptive, Earlier, 0}},
	}
}

// routed puts each middleware around a ServeMux, as the README does. Limit then looks
// the route up before the ServeMux does so again.
func routed() Workload {
	around := func(wrap middleware) func(int) Sample {
		return withinRequest((*httptest.Server).Start, func(next http.Handler) http.Handler {
			mux := http.NewServeMux()
			for _, pattern := range []string{"/healthz", "GET /users/{id}", "POST /users", "GET /orders", "/"} {
				mux.Handle(pattern, next)
			}
			return wrap(mux)
		})
	}
	return Workload{
		Name: "http1-mux", Ops: 50_000,
		Sides: []Side{
			{Adaptive, around(limitAdaptive)}, {adaptiveTimed, around(limitTimed)},
			{Failsafe, around(limitFailsafe)}, {"mux-alone", around(unlimited)},
		},
		Comparisons: []Comparison{{Adaptive, Failsafe, 0}, {adaptiveTimed, Failsafe, 0}},
	}
}

// behindWrapper has an outer middleware wrap the writer first, as one that logs does. The
// writer then lacks the methods of net/http's own, and Limit needs its general wrapper.
func behindWrapper() Workload {
	behind := func(wrap middleware) func(int) Sample {
		return withinRequest((*httptest.Server).Start, func(next http.Handler) http.Handler {
			limited := wrap(next)
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { limited.ServeHTTP(&loggingWriter{w}, r) })
		})
	}
	return Workload{
		Name: "http1-wrapped-writer", Ops: 50_000,
		Sides:       []Side{{Adaptive, behind(limitAdaptive)}, {Failsafe, behind(limitFailsafe)}},
		Comparisons: []Comparison{{Adaptive, Failsafe, 0}},
	}
}

type loggingWriter struct{ http.ResponseWriter }

func (w *loggingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// withinRequest sends a server one request, whose handler passes its writer and the request
// through the middleware over and over. The network thus has no part in the timing.
func withinRequest(start func(*httptest.Server), wrap middleware) func(int) Sample {
	return func(ops int) Sample {
		served, samples := 0, make(chan Sample, 1)
		limited := wrap(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			served++
			_, _ = w.Write(nil) // unlike WriteHeader, this may be repeated
		}))
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			warmUp(func() { limited.ServeHTTP(w, r) })
			served = 0
			samples <- timed(ops, func() {
				for range ops {
					limited.ServeHTTP(w, r)
				}
			})
		}))
		start(server)
		defer server.Close()

		response, err := server.Client().Get(server.URL + "/orders")
		check(err)
		_, err = io.Copy(io.Discard, response.Body)
		check(err)
		check(response.Body.Close())
		sample := <-samples
		expect(served == ops && (response.ProtoMajor == 2) == server.EnableHTTP2)
		return sample
	}
}
