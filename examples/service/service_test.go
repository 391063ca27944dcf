package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate/httpgate"
)

func TestANoisyTenantIsRefusedWhileAQuietOneIsServed(t *testing.T) {
	finish := make(latch)
	s := start(t, finish, "-per-tenant", "1", "-queue", "1")
	first, second := s.request("noisy"), s.request("noisy")
	s.awaitLevel("tenants", "pending", 1)
	refused := <-s.request("noisy")
	s.want(refused, http.StatusServiceUnavailable)
	if refused.retryAfter == "" {
		t.Error("no Retry-After")
	}

	quiet := s.request("quiet")
	s.awaitLevel("workers", "active", 2)
	page := s.awaitLine(`permitgate_acquires_total{permitgate_name="tenants",permitgate_outcome="queue_full"} 1`)
	if strings.Contains(page, "noisy") {
		t.Errorf("a tenant is named in\n%s", page)
	}

	close(finish)
	for _, replied := range []<-chan reply{first, second, quiet} {
		s.want(<-replied, http.StatusOK)
	}
	s.awaitLine(`permitgate_hold_duration_seconds_count{permitgate_name="workers"} 3`)
	s.awaitLevel("tenants", "partition_count", 0)
}

func TestResizingAdmitsWaitersAndRevokesNothing(t *testing.T) {
	finish := make(latch)
	s := start(t, finish, "-capacity", "1")
	a, b := s.request("a"), s.request("b")
	s.awaitLevel("workers", "pending", 1)

	s.want(s.resize("2"), http.StatusNoContent)
	s.awaitLevel("workers", "active", 2)
	for _, bad := range []string{"-1", "1.5", "many", "9223372036854775808"} {
		s.want(s.resize(bad), http.StatusBadRequest)
	}
	s.want(s.send("PUT", s.public+"/capacity/9", ""), http.StatusNotFound)
	s.awaitLevel("workers", "capacity", 2)

	s.want(s.resize("0"), http.StatusNoContent)
	s.want(<-s.request("c"), http.StatusServiceUnavailable)
	close(finish)
	s.want(<-a, http.StatusOK)
	s.want(<-b, http.StatusOK)
}

func TestAShutdownRefusesWaitersAndLetsRunningRequestsFinish(t *testing.T) {
	finish := make(latch)
	s := start(t, finish, "-capacity", "1", "-per-tenant", "1")
	inProgress := s.request("a")
	s.awaitLevel("workers", "active", 1)
	behindTenant, behindWorkers := s.request("a"), s.request("b")
	s.awaitLevel("tenants", "pending", 1)
	s.awaitLevel("workers", "pending", 1)

	s.interrupt()
	s.want(<-behindTenant, http.StatusServiceUnavailable)
	s.want(<-behindWorkers, http.StatusServiceUnavailable)
	s.want(<-s.request("c"), http.StatusServiceUnavailable)
	s.want(s.resize("5"), http.StatusServiceUnavailable)
	s.awaitLevel("workers", "active", 1)

	close(finish)
	if got := <-inProgress; got != (reply{status: http.StatusOK, body: "finished"}) {
		t.Errorf("got %+v", got)
	}
	if err := s.exit(); err != nil {
		t.Error(err)
	}
}

func TestAShutdownCutsOffAndReportsWhatOutlastsItsGrace(t *testing.T) {
	s := start(t, make(latch), "-grace", "0s")
	stuck := s.request("a")
	s.awaitLevel("workers", "active", 1)
	s.interrupt()
	if err := s.exit(); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "cut off 1 ") {
		t.Errorf("got %v", err)
	}
	s.want(<-stuck, 0)
}

func TestAShutdownClosesAndReportsAConnectionThatHoldsNoPermit(t *testing.T) {
	left := make(chan struct{})
	s := start(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		httpgate.Release(r.Context())
		<-r.Context().Done()
		close(left)
	}), "-grace", "100ms")
	stuck := s.request("a")
	s.awaitLine(`permitgate_hold_duration_seconds_count{permitgate_name="workers"} 1`)
	s.interrupt()
	if err := s.exit(); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "public server's connections") {
		t.Errorf("got %v", err)
	}
	if got := <-stuck; !strings.HasSuffix(got.body, "EOF") {
		t.Errorf("got %+v, want the server to hang up", got)
	}
	<-left
}

func TestAStalledBodyDoesNotHoldUpAShutdown(t *testing.T) {
	s := start(t, http.HandlerFunc(work))
	for _, url := range []string{s.public, s.admin} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(patience / 2)) // before the server's ReadTimeout
		_, _ = io.WriteString(conn, "GET /work?for=0s HTTP/1.1\r\nHost: test\r\nContent-Length: 5\r\n\r\n")
		if got, err := io.ReadAll(conn); err != nil || !strings.HasPrefix(string(got), "HTTP/1.1 400") {
			t.Errorf("got %q, %v", got, err)
		}
	}
	s.interrupt()
	if err := s.exit(); err != nil {
		t.Error(err)
	}
}

func TestARequestThatWaitsTooLongIsRefused(t *testing.T) {
	s := start(t, make(latch), "-capacity", "1", "-max-wait", "1ms")
	s.request("a")
	s.awaitLevel("workers", "active", 1)
	s.want(<-s.request("b"), http.StatusServiceUnavailable)
	s.awaitLine(`permitgate_acquires_total{permitgate_name="workers",permitgate_outcome="wait_timeout"} 1`)
}

func TestWorkTakesOnlyABoundedDuration(t *testing.T) {
	s := start(t, http.HandlerFunc(work))
	s.want(s.send("GET", s.public+"/work?for=0s", ""), http.StatusOK)
	for _, bad := range []string{"", "soon", "-1s", "11s"} {
		s.want(s.send("GET", s.public+"/work?for="+bad, ""), http.StatusBadRequest)
	}
}

func TestTheDefaultAddressesAreLoopback(t *testing.T) {
	c := parseFlags(nil)
	for _, address := range []string{c.public, c.admin} {
		if !netip.MustParseAddrPort(address).Addr().IsLoopback() {
			t.Errorf("%s is not loopback", address)
		}
	}
}

func TestABadFlagIsNamed(t *testing.T) {
	taken := strings.TrimPrefix(start(t, make(latch)).public, "http://")
	for name, value := range map[string]string{
		"-capacity": "0", "-per-tenant": "0", "-queue": "-1", "-max-wait": "0s", "-listen": taken, "-admin": taken,
	} {
		err := run(t.Context(), onFreePorts(name, value), make(latch), log.New(io.Discard, "", 0))
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s %s: got %v", name, value, err)
		}
	}
}
