package debuggate_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/debuggate"
)

// A sight is what testdata/operator.html saw.
type sight struct {
	Failure                       string
	RefusedAtFirst, RefusedLater  int
	RefreshesWhenPaused           bool
	Names                         []string
	Foreign, Overflow, LinesDrawn int
}

func TestInABrowserThePageFollowsAnOverloadAndKeysStayText(t *testing.T) {
	const markup = `</bdi><img src=x onerror="alert(1)"><script>alert(2)</script>`
	long := strings.Repeat("w", 128)
	limiter := permitgate.Chain(
		must(bulkhead.NewKeyed(1, bulkhead.WithQueueCapacity(0), bulkhead.WithTracking())),
		must(adaptive.New()))
	overload := func(http.ResponseWriter, *http.Request) {
		ask(limiter, 600, markup, markup+" route")
		ask(limiter, 2, long, long)
	}
	seen := make(chan sight, 1)
	mux := http.NewServeMux()
	mux.Handle("/debug/permitgate", debuggate.Handler(map[string]permitgate.Limiter{markup + " name": limiter}))
	mux.Handle("/", http.FileServer(http.Dir("testdata")))
	mux.HandleFunc("/overload", overload)
	mux.HandleFunc("/seen", func(_ http.ResponseWriter, r *http.Request) {
		var s sight
		if err := json.NewDecoder(r.Body).Decode(&s); err != nil {
			s.Failure = err.Error()
		}
		seen <- s
	})
	overload(nil, nil)
	server := httptest.NewServer(mux)
	defer server.Close()

	s := browse(t, server.URL+"/operator.html", seen)
	if s.Failure != "" || s.RefusedAtFirst != 600 || s.RefusedLater <= 600 || s.RefreshesWhenPaused || s.Foreign != 0 || s.Overflow != 0 || s.LinesDrawn < 8 {
		t.Errorf("got %+v", s)
	}
	for _, name := range []string{markup, markup + " route", markup + " name", long} {
		if !slices.Contains(s.Names, name) {
			t.Errorf("%q is not among %q", name, s.Names)
		}
	}
}

// browse keeps the URL open in Chromium until something has been seen.
func browse(t *testing.T, url string, seen <-chan sight) sight {
	t.Helper()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--user-data-dir=" + t.TempDir(), url,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // or Chromium will not start
	}
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute) // only so that a broken page cannot hang the test
	defer stop()
	var output bytes.Buffer // Wait waits for all who write to this, and so for the browser's children
	browser := exec.CommandContext(ctx, requireChromium(t), args...)
	browser.Stdout, browser.Stderr = &output, &output
	browser.Cancel = func() error { return browser.Process.Signal(os.Interrupt) } // so that it removes its temporary files
	browser.WaitDelay = time.Minute
	var err error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		err = browser.Run()
	}()
	select {
	case s := <-seen:
		stop()
		<-exited
		return s
	case <-exited:
		t.Fatalf("the browser reported nothing: %v\n%s", err, &output)
		return sight{}
	}
}

// Run alone with -v, this shows why the test above is skipped.
func TestChromiumIsInstalled(t *testing.T) {
	if out, err := exec.CommandContext(t.Context(), requireChromium(t), "--version").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}

func requireChromium(t *testing.T) string {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("PERMITGATE_REQUIRE_CHROMIUM") != "" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip("skipping the test of the page in a browser: chromium is not on PATH (on Debian: apt-get install chromium)")
	}
	return path
}
