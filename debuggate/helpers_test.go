package debuggate_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/debuggate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func pageOf(l permitgate.Limiter) http.Handler {
	return debuggate.Handler(map[string]permitgate.Limiter{"api": l})
}

func get(page http.Handler, target string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	page.ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
	return response
}

// fields are one limiter's JSON, with each value as it was written.
type fields map[string]json.RawMessage

func limitersOn(t *testing.T, page http.Handler) []fields {
	t.Helper()
	var all struct{ Limiters []fields }
	if err := json.Unmarshal(get(page, "/?format=json").Body.Bytes(), &all); err != nil {
		t.Fatal(err)
	}
	return all.Limiters
}

func (f fields) want(t *testing.T, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if string(f[name]) != value {
			t.Errorf("%s:\n got %s\nwant %s", name, f[name], value)
		}
	}
}

// wantText also checks that the template ran to its end.
func wantText(t *testing.T, page http.Handler, pieces ...string) {
	t.Helper()
	html := get(page, "/").Body.String()
	for _, piece := range append(pieces, "</html>") {
		if !strings.Contains(html, piece) {
			t.Errorf("no %q in\n%s", piece, html[strings.Index(html, "<body>"):])
		}
	}
}

// ask makes so many calls, and keeps the units of those that are admitted.
func ask(l permitgate.Limiter, times int, key, route string) {
	for range times {
		_, _ = l.Enter(context.Background(), permitgate.Request{Key: key, Route: route})
	}
}

// bare is a limiter of the user's with no method but Enter.
type bare struct{}

func (bare) Enter(context.Context, permitgate.Request) (permitgate.Grant, error) {
	return permitgate.Grant{}, nil
}

// leveled is one that has levels.
type leveled struct {
	bare
	levels permitgate.Levels
}

func (l leveled) Levels() permitgate.Levels { return l.levels }
