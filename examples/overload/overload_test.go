package main

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestDemoShowsProgressAndARowForEachPolicy(t *testing.T) {
	var out strings.Builder
	if err := run(settings{capacity: 2, load: 2, duration: 200 * time.Millisecond}, &out); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"no gate", "fail fast", "bounded wait", "shedding", "self-tuning"} {
		for _, line := range []string{`\[\d/5\] ` + name + ` +\.{30} \d+ requests`, name + ` +\d+ +\d+%( +\d+){3}( +([\d.]+ ms|-)){2}`} {
			if !regexp.MustCompile(`(?m)^` + line + `$`).MatchString(out.String()) {
				t.Errorf("no line matches %s in:\n%s", line, &out)
			}
		}
	}
	if !regexp.MustCompile(`(?m)^one limit +\d+ +\d+ +\d+ of \d+ `).MatchString(out.String()) {
		t.Errorf("no row of mixed traffic in:\n%s", &out)
	}
}

// simulate runs a policy on synctest's clock, with no network.
func simulate(t *testing.T, p policy, s settings, schedule []time.Duration) (r row) {
	synctest.Test(t, func(t *testing.T) {
		db := newBackend(s.capacity)
		handler, err := p.handler(db, s.capacity)
		if err != nil {
			t.Fatal(err)
		}
		r.result, err = offer(func(ctx context.Context, path string) (int, error) {
			reply := httptest.NewRecorder()
			handler.ServeHTTP(reply, httptest.NewRequestWithContext(ctx, http.MethodGet, path, nil))
			return reply.Code, ctx.Err()
		}, schedule, s.duration, io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		r.queries = db.accepted()
	})
	if counted := len(r.useful) + r.refused + r.timedOut; counted != len(schedule) {
		t.Errorf("%s: counted %d requests of %d", p.name, counted, len(schedule))
	}
	return r
}

func TestOverloadWastesTheBackendOnlyWithoutAGate(t *testing.T) {
	s := settings{capacity: 4, load: 2, duration: 3 * time.Second}
	schedule := arrivals(s.rate(), s.duration)
	ungated := simulate(t, policies[0], s, schedule)
	if ungated.refused > 0 || ungated.queries != len(schedule) || ungated.timedOut < len(schedule)/2 {
		t.Errorf("no gate: %d requests gave %d refusals, %d queries and %d timeouts",
			len(schedule), ungated.refused, ungated.queries, ungated.timedOut)
	}

	worse := ungated
	for _, p := range policies[1:3] {
		r := simulate(t, p, s, schedule)
		if r.timedOut > 0 || r.queries != len(r.useful) || len(r.useful) <= len(worse.useful) {
			t.Errorf("%s: %d timeouts, %d queries and %d useful replies, against %d for the policy before",
				p.name, r.timedOut, r.queries, len(r.useful), len(worse.useful))
		}
		if most := s.throughput() * r.elapsed.Seconds(); float64(len(r.useful)) > most {
			t.Errorf("%s: %d useful replies from a backend that can give %v", p.name, len(r.useful), most)
		}
		worse = r
	}
}

// byName simulates every policy with the demo's default settings.
func byName(t *testing.T) map[string]row {
	s := settings{capacity: 8, load: 2, duration: 3 * time.Second}
	schedule := arrivals(s.rate(), s.duration)
	rows := map[string]row{}
	for _, p := range policies {
		rows[p.name] = simulate(t, p, s, schedule)
	}
	return rows
}

func TestUrgentRequestsSurviveWhereverThereIsAQueue(t *testing.T) {
	for name, r := range byName(t) {
		queues := name != "no gate" && name != "fail fast"
		if survived := float64(r.urgentUseful) >= 0.95*float64(r.urgent); survived != queues {
			t.Errorf("%s: %d of %d urgent requests succeeded", name, r.urgentUseful, r.urgent)
		}
	}
}

func TestSheddingAndSelfTuningKeepUpWithTheBestHandSetWait(t *testing.T) {
	rows := byName(t)
	best := len(rows["bounded wait"].useful)
	for name, share := range map[string]float64{"shedding": 0.95, "self-tuning": 0.85} {
		if useful := len(rows[name].useful); float64(useful) < share*float64(best) {
			t.Errorf("%s: %d useful replies, against %d with a bounded wait", name, useful, best)
		}
	}
}

func TestLightLoadNeedsNoGate(t *testing.T) {
	s := settings{capacity: 4, load: 0.3, duration: 3 * time.Second}
	schedule := arrivals(s.rate(), s.duration)
	if r := simulate(t, policies[0], s, schedule); len(r.useful) != len(schedule) {
		t.Errorf("%d useful replies to %d requests", len(r.useful), len(schedule))
	}
}

func TestBrokenServerIsAnErrorAndNotAResult(t *testing.T) {
	for want, get := range map[string]func(context.Context, string) (int, error){
		"connection lost": func(context.Context, string) (int, error) { return 0, errors.New("connection lost") },
		"status 500":      func(context.Context, string) (int, error) { return http.StatusInternalServerError, nil },
	} {
		synctest.Test(t, func(t *testing.T) {
			if _, err := offer(get, []time.Duration{0}, time.Second, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error about %s", err, want)
			}
		})
	}
}

func TestRequestsInFlightShareOneConnection(t *testing.T) {
	const requests = 300
	var arrived atomic.Int64
	var peers sync.Map
	all := make(chan struct{})
	server, err := serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		peers.Store(r.RemoteAddr, true)
		if arrived.Add(1) == requests {
			close(all)
		}
		select {
		case <-all:
		case <-r.Context().Done():
		}
	}))
	if err != nil {
		t.Fatal(err)
	}
	defer server.close()

	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var clients sync.WaitGroup
	for range requests {
		clients.Go(func() {
			if _, err := server.get(ctx, routinePath); err != nil {
				t.Error(err)
			}
		})
	}
	clients.Wait()
	connections := 0
	for range peers.Range {
		connections++
	}
	if connections != 1 {
		t.Errorf("%d connections, want 1", connections)
	}
}

func TestTableIsWorkedOutFromTheResults(t *testing.T) {
	var latencies []time.Duration
	for ms := range time.Duration(200) {
		latencies = append(latencies, (ms+1)*time.Millisecond)
	}
	var out strings.Builder
	printTable(&out, []row{
		{"some", result{useful: latencies, refused: 7, timedOut: 9, urgent: 40, urgentUseful: 30, elapsed: 4 * time.Second}, 205},
		{"none", result{timedOut: 3, urgent: 1, elapsed: time.Second}, 3},
	})
	lines := strings.Split(out.String(), "\n")
	for i, want := range []string{"useful/s urgent refused timeouts wasted p50 p99", "some 50 75% 7 9 5 100.0 ms 198.0 ms", "none 0 0% 0 3 3 - -"} {
		if !slices.Equal(strings.Fields(lines[i+1]), strings.Fields(want)) {
			t.Errorf("got %q, want %q", lines[i+1], want)
		}
	}
}

func TestBadSettingIsRefusedByNameBeforeAnythingRuns(t *testing.T) {
	for want, s := range map[string]settings{
		"-capacity must be from 1 to 1000, got 0":    {0, 2, time.Second},
		"-capacity must be from 1 to 1000, got 1001": {1001, 0.1, time.Second},
		"-load must be at least 0.1, got -1":         {8, -1, time.Second},
		"-load must be at least 0.1, got NaN":        {8, math.NaN(), time.Second},
		"-load +Inf":                                 {8, math.Inf(1), time.Second},
		"-load 30 is 12000 requests a second":        {8, 30, time.Second},
		"-duration must be from 100ms to 1m, got 0s": {8, 2, 0},
		"-duration must be from 100ms to 1m, got 1h": {8, 2, time.Hour},
	} {
		var out strings.Builder
		if err := run(s, &out); err == nil || !strings.Contains(err.Error(), want) || out.Len() > 0 {
			t.Errorf("%+v: got error %v and output %q, want only %q", s, err, &out, want)
		}
	}
}
