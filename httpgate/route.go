package httpgate

import (
	"net/http"

	"github.com/permitgate/permitgate"
)

// pattern is a request's default route on a server. Finding it in a ServeMux costs as much
// as serving from one, which is spared where nothing would read the result.
func (m *handler) pattern(r *http.Request) string {
	mux, wrapsMux := m.next.(*http.ServeMux)
	if _, isGate := m.Limiter.(*permitgate.Gate); !wrapsMux || isGate || m.routeOf != nil {
		return r.Pattern
	}
	_, pattern := mux.Handler(r)
	return pattern
}

// host is a request's default route on a client.
func host(r *http.Request) string {
	if r.URL == nil {
		return "" // the next transport will refuse it
	}
	return r.URL.Host
}
