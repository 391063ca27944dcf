package httpgate_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/permitgate/permitgate/httpgate"
)

func wantRoute(t *testing.T, p pupil, want string) {
	t.Helper()
	if got := (<-p.requests).Route; got != want {
		t.Errorf("the route is %q, want %q", got, want)
	}
}

func TestAServersRouteIsThePatternOfItsMux(t *testing.T) {
	p := newPupil()
	inner, outer := http.NewServeMux(), http.NewServeMux()
	inner.Handle("GET /orders/{id}", okHandler)
	outer.Handle("/orders/", httpgate.Limit(p)(inner))
	outer.Handle("/users/{name}", httpgate.Limit(p)(okHandler))
	for path, want := range map[string]string{"/orders/7": "GET /orders/{id}", "/orders/7/no/such": "", "/users/ann": "/users/{name}"} {
		outer.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil))
		wantRoute(t, p, want)
	}
}

func TestAClientsRouteIsItsHost(t *testing.T) {
	p := newPupil()
	transport := httpgate.LimitTransport(p, roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, http.ErrNotSupported }))
	if _, err := transport.RoundTrip(httptest.NewRequest(http.MethodGet, "http://shop.test:81/orders", nil)); err == nil { //nolint:bodyclose // there is no response
		t.Fatal("the next transport's error was lost")
	}
	wantRoute(t, p, "shop.test:81")
}

func TestWithRouteReplacesThePattern(t *testing.T) {
	p, mux := newPupil(), http.NewServeMux()
	mux.Handle("/", okHandler)
	byMethod := httpgate.WithRoute(func(r *http.Request) string { return r.Method })
	httpgate.Limit(p, byMethod)(mux).ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodDelete, "/", nil))
	wantRoute(t, p, http.MethodDelete)
}
