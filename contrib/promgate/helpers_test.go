package promgate_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/contrib/promgate"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// own is a limiter of the user's.
type own struct{ levels permitgate.Levels }

func (o *own) Levels() permitgate.Levels { return o.levels }

// series maps each series, as it is written on the page, to its value.
type series map[string]string

func scrape(t *testing.T, registry *prometheus.Registry) series {
	t.Helper()
	page := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	if page.Code != http.StatusOK {
		t.Fatalf("%d: %s", page.Code, page.Body)
	}
	all := series{}
	for line := range strings.Lines(page.Body.String()) {
		if end := strings.LastIndexByte(line, ' '); line[0] != '#' {
			all[line[:end]] = strings.TrimSpace(line[end:])
		}
	}
	return all
}

// A rig is one collector in a registry that checks it strictly.
type rig struct {
	*promgate.Collector
	registry *prometheus.Registry
}

func newRig(opts ...promgate.Option) rig {
	r := rig{must(promgate.New("test", opts...)), prometheus.NewPedanticRegistry()}
	r.registry.MustRegister(r.Collector)
	return r
}

var clutter = regexp.MustCompile(`permitgate_name="test"|\w+=|^permitgate_|[{}",]`)

// shorten leaves of a series its metric and the values of its labels, less the
// rig's name and an empty key.
func shorten(name string) string {
	return strings.Join(strings.Fields(clutter.ReplaceAllString(name, " ")), " ")
}

// want checks the series that are not 0, among those whose short name matches.
func (r rig) want(t *testing.T, pattern string, want series) {
	t.Helper()
	got, matches := series{}, regexp.MustCompile(pattern).MatchString
	for name, value := range scrape(t, r.registry) {
		if name = shorten(name); value != "0" && matches(name) {
			got[name] = value
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}
