package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate/httpgate"
)

func (s *running) wantRefusal(got reply, status int) {
	s.t.Helper()
	if s.want(got, status); got.retryAfter == "" {
		s.t.Errorf("no Retry-After in %+v", got)
	}
}

func TestATenantOverItsTierGets429AndAFullServiceAnswers503(t *testing.T) {
	finish := make(latch)
	s := start(t, finish, withTotal(3), "-max-wait", "1ms")
	admitted := []<-chan reply{s.request("noisy"), s.request("pro"), s.request("pro")}
	s.awaitLevel("active", 3)
	s.wantRefusal(<-s.request("noisy"), http.StatusTooManyRequests)
	s.wantRefusal(<-s.request("pro"), http.StatusTooManyRequests)
	s.wantRefusal(<-s.request("quiet"), http.StatusServiceUnavailable)

	const counted = `permitgate_acquires_total{permitgate_key=%q,permitgate_name=%q,permitgate_outcome=%q,permitgate_priority="0"} 1`
	s.awaitLine(counted, "pro", "tenants", "key_limit")
	s.awaitLine(counted, "free", "total", "wait_timeout")
	s.awaitLine(`permitgate_most_refused_keys{permitgate_dry_run="false",permitgate_key="noisy",permitgate_name="tenants"} 1`)
	s.awaitLine(`permitgate_most_refused_routes{permitgate_dry_run="false",permitgate_name="total",permitgate_route="GET /search"} 1`)
	if page := s.send("GET", s.admin+"/debug/permitgate", "").body; !strings.Contains(page, "noisy") || !strings.Contains(page, "GET /search") {
		t.Errorf("the page lacks the tenant or the route:\n%s", page)
	}
	s.want(s.send("GET", s.public+"/debug/permitgate", ""), http.StatusNotFound)
	close(finish)
	for _, replied := range admitted {
		s.want(<-replied, http.StatusOK)
	}
	s.awaitLine(`permitgate_partitions{permitgate_name="tenants"} 0`)
}

func TestRoutesAreServedByPriority(t *testing.T) {
	finish := make(latch)
	s := start(t, finish, withTotal(1))
	inTurn := []<-chan reply{s.get("/report", "first")}
	s.awaitLevel("active", 1)
	for i, path := range []string{"/report", "/search", "/checkout"} {
		inTurn = slices.Insert(inTurn, 1, s.get(path, path))
		s.awaitLevel("pending", i+1)
	}
	for _, replied := range inTurn {
		finish <- struct{}{}
		s.want(<-replied, http.StatusOK)
	}
}

func TestAHangupAppliesNewLimitsToTheRequestsInProgress(t *testing.T) {
	finish := make(latch)
	s := start(t, finish, withTotal(1))
	admitted := []<-chan reply{s.request("a"), s.request("pro")}
	s.awaitLevel("pending", 1)

	if line := s.reload(strings.Replace(withTotal(5), `"pro": "pro"`, `"a": "pro"`, 1)); line != "reloaded the limits\n" {
		t.Fatalf("the log says %q", line)
	}
	admitted = append(admitted, s.request("a"))
	s.awaitLevel("active", 3)
	s.want(<-s.request("a"), http.StatusTooManyRequests)
	s.want(<-s.request("pro"), http.StatusTooManyRequests)
	close(finish)
	for _, replied := range admitted {
		s.want(<-replied, http.StatusOK)
	}
}

func TestADryRunRefusesNobodyUntilTheFileEndsIt(t *testing.T) {
	finish := make(latch)
	s := start(t, finish, strings.Replace(withTotal(5), "{", `{"dry_run": true,`, 1))
	admitted := []<-chan reply{s.request("a"), s.request("a")}
	s.awaitLine(`permitgate_dry_run_refusals_total{permitgate_name="tenants",permitgate_outcome="key_limit"} 1`)
	s.reload(withTotal(5))
	s.want(<-s.request("a"), http.StatusTooManyRequests)
	close(finish)
	for _, replied := range admitted {
		s.want(<-replied, http.StatusOK)
	}
}

func TestABadFileIsReportedAndTheOldLimitsStay(t *testing.T) {
	s := start(t, make(latch), withTotal(2))
	s.request("a")
	s.awaitLevel("active", 1)
	roomy := strings.Replace(withTotal(9), `"capacity": 1`, `"capacity": 7`, 1)
	wantKept := func(line, cause string) {
		t.Helper()
		if !strings.HasPrefix(line, "kept the old limits") || !strings.Contains(line, s.plans) || !strings.Contains(line, cause) {
			t.Errorf("the log says %q, want the file and %q", line, cause)
		}
		s.awaitLevel("capacity", 2)
		s.want(<-s.request("a"), http.StatusTooManyRequests)
	}
	for cause, plans := range map[string]string{
		"unexpected EOF":                          roomy[:40],
		"min_total must be at least 1, got 0":     strings.Replace(roomy, "{", `{"min_total": 0,`, 1),
		"total must be at least 10, got 9":        strings.Replace(roomy, "{", `{"min_total": 10,`, 1),
		"total must be at least 1, got 0":         strings.Replace(roomy, "9", "0", 1),
		`capacity of tier "pro" must be at least`: strings.Replace(roomy, `"capacity": 2`, `"capacity": -2`, 1),
		`share of tier "pro" must be at least`:    strings.Replace(roomy, `, "share": 3`, "", 1),
		`tenant "pro" is "gold", which is not in`: strings.Replace(roomy, `"pro": "pro"`, `"pro": "gold"`, 1),
		`default_tier is "", which is not in`:     "null",
	} {
		wantKept(s.reload(plans), cause)
	}
	if err := os.Remove(s.plans); err != nil {
		t.Fatal(err)
	}
	wantKept(s.hangUp(), "no such file")
}

func TestAShutdownRefusesWaitersAndLetsRunningRequestsFinish(t *testing.T) {
	finish := make(latch)
	s := start(t, finish, withTotal(1))
	inProgress := s.request("a")
	s.awaitLevel("active", 1)
	waiting := s.request("b")
	s.awaitLevel("pending", 1)

	s.interrupt()
	s.want(<-waiting, http.StatusServiceUnavailable)
	s.want(<-s.request("a"), http.StatusServiceUnavailable)
	s.awaitLevel("active", 1)

	close(finish)
	if got := <-inProgress; got != (reply{status: http.StatusOK, body: "finished"}) {
		t.Errorf("got %+v", got)
	}
	if err := s.exit(); err != nil {
		t.Error(err)
	}
}

func TestAShutdownCutsOffAndReportsWhatOutlastsItsGrace(t *testing.T) {
	s := start(t, make(latch), withTotal(1), "-grace", "0s")
	stuck := s.request("a")
	s.awaitLevel("active", 1)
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
	}), withTotal(1), "-grace", "100ms")
	stuck := s.request("a")
	s.awaitLine(`permitgate_hold_duration_seconds_count{permitgate_key="free",permitgate_name="tenants",permitgate_priority="0"} 1`)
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
	s := start(t, http.HandlerFunc(work), withTotal(1))
	for _, url := range []string{s.public, s.admin} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(patience / 2)) // before the server's ReadTimeout
		_, _ = io.WriteString(conn, "GET /search?for=0s HTTP/1.1\r\nHost: test\r\nContent-Length: 5\r\n\r\n")
		if got, err := io.ReadAll(conn); err != nil || !strings.HasPrefix(string(got), "HTTP/1.1 400") {
			t.Errorf("got %q, %v", got, err)
		}
	}
	s.interrupt()
	if err := s.exit(); err != nil {
		t.Error(err)
	}
}

func TestWorkTakesOnlyABoundedDuration(t *testing.T) {
	s := start(t, http.HandlerFunc(work), withTotal(1))
	s.want(s.send("GET", s.public+"/search?for=0s", ""), http.StatusOK)
	for _, bad := range []string{"", "soon", "-1s", "11s"} {
		s.want(s.send("GET", s.public+"/search?for="+bad, ""), http.StatusBadRequest)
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
	taken := strings.TrimPrefix(start(t, make(latch), withTotal(1)).public, "http://")
	for name, value := range map[string]string{
		"-plans": "missing.json", "-max-wait": "0s", "-listen": taken, "-admin": taken,
	} {
		err := run(t.Context(), onFreePorts(name, value), make(latch), log.New(io.Discard, "", 0))
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s %s: got %v", name, value, err)
		}
	}
}
