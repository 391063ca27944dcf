package httpgate_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/httpgate"
)

// fragile answers 503 beyond four requests at once, as slowly as it succeeds: only
// the status shows the overload.
func fragile() http.Handler {
	var running atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if running.Add(1) > 4 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		time.Sleep(10 * time.Millisecond)
		running.Add(-1)
	})
}

func TestASelfTuningLimitBacksOffFrom503sOnEitherSide(t *testing.T) {
	for side, guard := range map[string]func(*adaptive.Limiter, http.Handler) func(){
		"server": func(l *adaptive.Limiter, backend http.Handler) func() {
			limited := httpgate.Limit(l)(backend)
			return func() { record(limited) }
		},
		"client": func(l *adaptive.Limiter, backend http.Handler) func() {
			client := http.Client{Transport: httpgate.LimitTransport(l, roundTripFunc(func(r *http.Request) (*http.Response, error) {
				response := httptest.NewRecorder()
				backend.ServeHTTP(response, r)
				return response.Result(), nil
			}))}
			return func() {
				if response, err := client.Get("http://test/"); err == nil {
					_ = response.Body.Close()
				}
			}
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			const callers = 64
			l, err := adaptive.New(adaptive.WithInitialLimit(callers))
			check(t, err)
			call := guard(l, fragile())
			var all sync.WaitGroup
			for i := range callers {
				all.Go(func() {
					// In step, the order of goroutines would decide which calls succeed.
					time.Sleep(time.Duration(i) * time.Microsecond)
					for range 40 {
						call()
						time.Sleep(time.Millisecond)
					}
				})
			}
			all.Wait()
			if got := l.Levels(); got.Capacity > callers/2 || got.Active != 0 {
				t.Errorf("%s: got %+v", side, got)
			}
		})
	}
}
