package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience only keeps a broken test from hanging.
const patience = 30 * time.Second

// onFreePorts puts both servers on loopback, and lets requests wait for good.
func onFreePorts(flags ...string) config {
	return parseFlags(append([]string{"-listen", "127.0.0.1:0", "-admin", "127.0.0.1:0", "-max-wait", "1h"}, flags...))
}

// A running service is reached only as a user would reach it: through its log,
// its ports and its context.
type running struct {
	t             *testing.T
	public, admin string
	plans         string // the file's path
	log           logLines
	client        *http.Client
	interrupt     context.CancelFunc
	exit          func() error
}

type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

// withTotal allows the tenant named pro 2 requests, and any other 1.
func withTotal(total int) string {
	return fmt.Sprintf(`{"total": %d, "default_tier": "free", "tenants": {"pro": "pro"},
		"tiers": {"free": {"capacity": 1, "share": 1}, "pro": {"capacity": 2, "share": 3}}}`, total)
}

func start(t *testing.T, handler http.Handler, plans string, flags ...string) *running {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	lines, exited := make(logLines, 100), make(chan error, 1)
	s := &running{
		t: t, plans: filepath.Join(t.TempDir(), "plans.json"), log: lines,
		interrupt: cancel, exit: sync.OnceValue(func() error { return <-exited }),
	}
	s.write(plans)
	go func() {
		exited <- run(ctx, onFreePorts(append(flags, "-plans", s.plans)...), handler, log.New(lines, "", 0))
	}()
	// Without keep-alives the client dials no spare connection for Shutdown to wait on.
	s.client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	select {
	case err := <-exited:
		t.Fatal(err)
	case line := <-lines:
		if _, err := fmt.Sscanf(line, "API on %s admin on %s", &s.public, &s.admin); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
	}
	t.Cleanup(func() { _ = s.exit() })
	return s
}

// A reply has a status of 0, and the error for a body, if the request failed.
type reply struct {
	status           int
	body, retryAfter string
}

func (s *running) send(method, url, tenant string) reply {
	request, err := http.NewRequestWithContext(s.t.Context(), method, url, nil)
	if err != nil {
		return reply{body: err.Error()}
	}
	request.Header.Set("X-Tenant", tenant)
	response, err := s.client.Do(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{body: err.Error()}
	}
	return reply{response.StatusCode, string(body), response.Header.Get("Retry-After")}
}

func (s *running) get(path, tenant string) <-chan reply {
	replied := make(chan reply, 1)
	go func() { replied <- s.send("GET", s.public+path, tenant) }()
	return replied
}

func (s *running) request(tenant string) <-chan reply { return s.get("/search", tenant) }

func (s *running) write(plans string) {
	s.t.Helper()
	if err := os.WriteFile(s.plans, []byte(plans), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// hangUp signals this very process, and returns what the service logs for it.
func (s *running) hangUp() string {
	s.t.Helper()
	self, err := os.FindProcess(os.Getpid())
	if err == nil {
		err = self.Signal(syscall.SIGHUP)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return <-s.log
}

func (s *running) reload(plans string) string {
	s.t.Helper()
	s.write(plans)
	return s.hangUp()
}

func (s *running) want(got reply, status int) {
	s.t.Helper()
	if got.status != status {
		s.t.Fatalf("got %+v, want status %d", got, status)
	}
}

// awaitLine scrapes until the page has that line, and returns the page.
func (s *running) awaitLine(format string, args ...any) (page string) {
	s.t.Helper()
	line := fmt.Sprintf(format, args...)
	for began := time.Now(); !strings.Contains(page, "\n"+line+"\n"); {
		if time.Since(began) > patience {
			s.t.Fatalf("no line %s in\n%s", line, page)
		}
		page = s.send("GET", s.admin+"/metrics", "").body
	}
	return page
}

// awaitLevel reads the total.
func (s *running) awaitLevel(level string, value int) {
	s.t.Helper()
	s.awaitLine(`permitgate_%s{permitgate_name="total"} %d`, level, value)
}

// A latch is work that runs until the test sends on it or closes it, or its client is gone.
type latch chan struct{}

func (l latch) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-l:
		fmt.Fprint(w, "finished")
	case <-r.Context().Done():
	}
}
