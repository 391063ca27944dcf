// Package debuggate serves a live, read-only page about limiters, in the manner of
// net/http/pprof. Use it to see why one process is refusing calls, with no metrics system.
//
// The page shows keys, routes and stacks, and has no authentication. Serve it on an address
// that only operators can reach.
package debuggate

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"
	"weak"

	"github.com/permitgate/permitgate"
)

// Handler returns the page for those limiters, by name. It works at any path. With the query
// format=json, or an Accept header that begins with application/json, it gives the same as JSON.
//
// Call it once. From then on it counts each limiter's calls and reads its levels every second,
// until the handler is collected. It keeps five minutes of them, in under 2 MB for a limiter.
//
// The limiters may be in use already. Each limiter of a chain is shown by itself. One of your own
// is shown as far as it has the methods Levels, Listen and Holders of a [permitgate.Gate].
// A nil limiter is a panic.
func Handler(limiters map[string]permitgate.Limiter) http.Handler {
	var watches []*watch
	for _, name := range slices.Sorted(maps.Keys(limiters)) {
		l := limiters[name]
		if v := reflect.ValueOf(l); l == nil || v.Kind() == reflect.Pointer && v.IsNil() {
			panic(fmt.Sprintf("debuggate: the limiter %q is nil", name))
		}
		watches = append(watches, watchesOf(name, l)...)
	}
	h := &handler{watches}
	for _, w := range watches {
		w.start()
	}
	sampleWhileAlive(weak.Make(h), watches)
	return h
}

type handler struct{ watches []*watch }

// sampleWhileAlive samples every second until the handler has been collected. Each timer
// sets the next, so that the page needs no goroutine and no Close.
func sampleWhileAlive(h weak.Pointer[handler], watches []*watch) {
	time.AfterFunc(sampleEvery, func() {
		if h.Value() == nil {
			for _, w := range watches {
				w.stop()
			}
			return
		}
		for _, w := range watches {
			w.sample()
		}
		sampleWhileAlive(h, watches)
	})
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		header.Set("Allow", "GET, HEAD")
		http.Error(w, "this page is read-only", http.StatusMethodNotAllowed)
		return
	}
	format := r.URL.Query().Get("format")
	if format != "" && format != "json" {
		http.Error(w, "format must be json, or left out", http.StatusBadRequest)
		return
	}
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	// Clients choose the keys. Should one ever escape as markup, it can run and fetch nothing.
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")

	all := report{At: time.Now(), Limiters: []limiterReport{}}
	for _, watch := range h.watches {
		all.Limiters = append(all.Limiters, watch.report())
	}
	// Writing fails only if the client has left, and then there is nobody to tell.
	if format == "json" || strings.HasPrefix(r.Header.Get("Accept"), "application/json") {
		header.Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(all)
	} else {
		header.Set("Content-Type", "text/html; charset=utf-8")
		_ = page().Execute(w, view{all, r.URL.Query().Has("paused")})
	}
}
