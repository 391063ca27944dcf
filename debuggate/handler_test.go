package debuggate_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/debuggate"
	"github.com/permitgate/permitgate/internal/testsupport/heaptest"
	"github.com/permitgate/permitgate/telemetry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestAGateThatWasAlreadyInUseShowsItsLevelsRefusalsAndKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := must(permitgate.New(4, permitgate.WithQueueCapacity(1)))
		defer gate.Close()
		ask(gate, 1, "early", "")
		page := pageOf(gate)
		ask(gate, 3, "quiet", "search")
		go ask(gate, 1, "patient", "search")
		synctest.Wait()
		ask(gate, 2, "noisy", "export")
		_, _ = gate.TryAcquire()
		time.Sleep(time.Second)
		synctest.Wait()

		limitersOn(t, page)[0].want(t, map[string]string{
			"name": `"api"`, "type": `"permitgate.Gate"`, "dry_run": "false",
			"levels":              `{"limit":4,"in_use":4,"waiting":1,"queue_capacity":1}`,
			"calls":               `{"admitted":3,"refused":3,"would_refuse":0}`,
			"refusals":            `[{"outcome":"queue_full","dry_run":false,"count":2},{"outcome":"unavailable","dry_run":false,"count":1}]`,
			"busiest_keys":        `[{"name":"quiet","count":3},{"name":"noisy","count":2}]`,
			"most_refused_keys":   `[{"name":"noisy","count":2}]`,
			"most_refused_routes": `[{"name":"export","count":2}]`,
		})
		wantText(t, page, "<dd>1 <small>of 1</small>", "3 <small>50.0%</small>", "<bdi>noisy</bdi>", "queue_full",
			`<polyline class="good" points="100.0,20.0 98.3,80.0 "/>`) // 1 and then 4 in use, of a chart that goes to 5
	})
}

func TestEachLimiterOfAChainInADryRunIsShownByItself(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tenants := must(bulkhead.NewKeyed(2, bulkhead.WithQueueCapacity(0)))
		total := must(telemetry.Observe(must(permitgate.NewCap(3)), permitgate.Observer{}))
		dry := permitgate.DryRun(permitgate.Chain(tenants, total))
		page := pageOf(dry)
		ask(dry, 5, "a", "")
		ask(dry, 2, "b", "")
		steps := limitersOn(t, page)
		steps[0].want(t, map[string]string{
			"step": "1", "steps": "2", "dry_run": "true", "calls": `{"admitted":4,"refused":0,"would_refuse":3}`,
			"most_refused_keys": `[{"name":"a","count":3,"dry_run":true}]`,
		})
		steps[1].want(t, map[string]string{"step": "2", "type": `"permitgate.Cap"`, "refusals": `[{"outcome":"limit_exceeded","dry_run":true,"count":1}]`})
		wantText(t, page, "Dry run: nobody", "step 2 of 2", "method Admit")

		dry.Enforce(true)
		ask(dry, 1, "a", "")
		limitersOn(t, page)[0].want(t, map[string]string{"dry_run": "false", "calls": `{"admitted":4,"refused":1,"would_refuse":3}`})
	})
}

func TestASelfTuningLimitShowsEachRouteAndItsDecisionsNewestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tuned := must(adaptive.New())
		page := pageOf(tuned)
		grant := must(tuned.Enter(t.Context(), permitgate.Request{Route: "<search>"}))
		time.Sleep(25 * time.Millisecond)
		grant.Finish(nil)
		ask(tuned, 2, "", "<search>")
		for i := range 25 {
			ask(tuned, 1, "", "report "+strconv.Itoa(i))
		}
		if err := errors.Join(tuned.SetBounds(1, 9), tuned.SetBounds(1, 5)); err != nil {
			t.Fatal(err)
		}
		var routes []struct {
			Name, State string
			Limit       int
			Decisions   []struct {
				Action   string
				From, To int
				Reading  struct {
					InFlight int     `json:"in_flight"`
					Recent   float64 `json:"recent_seconds"`
				}
			}
		}
		if err := json.Unmarshal(limitersOn(t, page)[0]["routes"], &routes); err != nil || len(routes) != 26 {
			t.Fatalf("got %d routes, %v", len(routes), err)
		}
		if got := fmt.Sprint(routes[0]); !strings.HasPrefix(got, "{<search> open 5 [{bounded 9 5 {2 0.025}} {bounded ") {
			t.Errorf("got %s", got)
		}
		limitersOn(t, page)[0].want(t, map[string]string{"calls": `{"admitted":28,"refused":0,"would_refuse":0}`})
		wantText(t, page, "&lt;search&gt;", "9 → 5", "25ms", "20 of 26 routes")
	})
}

func TestAShareAndItsErrorAreShown(t *testing.T) {
	page := pageOf(leveled{levels: permitgate.Levels{
		Capacity: 2, SharedLimit: 3000, QueueCapacity: permitgate.Unbounded, Reason: "cut_off", Err: errors.New("etcd is <down>"),
	}})
	limitersOn(t, page)[0].want(t, map[string]string{
		"calls":  "null",
		"levels": `{"limit":2,"in_use":0,"waiting":0,"queue_capacity":null,"shared_limit":3000,"reason":"cut_off","error":"etcd is \u003cdown\u003e"}`,
	})
	wantText(t, page, "Share", "2 <small>of 3,000", "etcd is &lt;down&gt;", "no method Listen")
}

func TestTheFiveOldestHoldersAreShownWithTheirStacks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := must(permitgate.New(10, permitgate.WithTracking()))
		for i := range 7 {
			ask(gate, 1, strconv.Itoa(i), "")
			time.Sleep(time.Second)
		}
		page := pageOf(gate)
		holders := string(limitersOn(t, page)[0]["oldest_holders"])
		if !strings.HasPrefix(holders, `[{"key":"0","weight":1,"age_seconds":7,`) || strings.Count(holders, `"key"`) != 5 {
			t.Errorf("got %s", holders)
		}
		wantText(t, page, ">7s<", "debuggate_test.ask")
	})
}

func TestOddLimitersStillGiveAWholePage(t *testing.T) {
	wantText(t, debuggate.Handler(nil), "no limiter")
	wantText(t, pageOf(bare{}), "no method Levels")
	wantText(t, pageOf(permitgate.Chain()), "no method Levels")
	wantText(t, pageOf(leveled{}), "<polyline")
	huge := must(permitgate.New(1<<63 - 1))
	must(huge.TryAcquireN(1<<63 - 1))
	wantText(t, pageOf(huge), "<dd>none")
}

func TestANilLimiterIsNamedInAPanic(t *testing.T) {
	for _, l := range []permitgate.Limiter{nil, (*permitgate.Gate)(nil)} {
		func() {
			defer func() {
				if got := recover(); got != `debuggate: the limiter "api" is nil` {
					t.Errorf("recovered %v", got)
				}
			}()
			pageOf(l)
		}()
	}
}

func TestThePageIsReadOnlyAndGivesTheFormatAskedFor(t *testing.T) {
	page := pageOf(bare{})
	for _, c := range []struct{ method, target, accept, want string }{
		{"GET", "/any/path", "text/html,*/*", "200 text/html"},
		{"HEAD", "/?format=json", "", "200 application/json"},
		{"GET", "/", "application/json", "200 application/json"},
		{"GET", "/?format=xml", "", "400 text/plain"},
		{"POST", "/", "", "405 text/plain"},
	} {
		request, response := httptest.NewRequest(c.method, c.target, nil), httptest.NewRecorder()
		request.Header.Set("Accept", c.accept)
		page.ServeHTTP(response, request)
		if got := fmt.Sprint(response.Code, " ", response.Header().Get("Content-Type")); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestMemoryIsBoundedWhateverTheKeysAndHoweverLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slot := must(permitgate.NewCap(1))
		before, page := heaptest.Live(), pageOf(slot)
		dry := permitgate.DryRun(slot)
		time.Sleep(20 * time.Minute)
		for period := range 15 {
			for i := range 64 {
				for _, l := range []permitgate.Limiter{slot, dry, slot, dry} {
					name := fmt.Sprint(period, i, time.Now().Nanosecond(), strings.Repeat("x", 1000))
					ask(l, 1, name, name)
					time.Sleep(time.Nanosecond)
				}
			}
			time.Sleep(5 * time.Second)
		}
		kept := heaptest.Live() - before
		if t.Logf("it keeps %.0f bytes", kept); kept > 2<<20 {
			t.Fail()
		}
		if samples := strings.Count(string(limitersOn(t, page)[0]["history"]), `"at"`); samples != 300 {
			t.Errorf("it keeps %d samples", samples)
		}
	})
}

// counted is a limiter that counts its listeners.
type counted struct {
	bare
	listeners atomic.Int64
}

func (c *counted) Listen(func(permitgate.CallEvent)) func() {
	c.listeners.Add(1)
	return func() { c.listeners.Add(-1) }
}

func TestAPageThatIsGarbageStopsListening(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(counted)
		wantListeners := func(want int64) {
			t.Helper()
			runtime.GC()
			time.Sleep(time.Second)
			synctest.Wait()
			if got := l.listeners.Load(); got != want {
				t.Errorf("there are %d listeners, want %d", got, want)
			}
		}
		pages := []http.Handler{pageOf(l), pageOf(l)}
		wantListeners(2)
		pages[1] = nil
		wantListeners(1)
		runtime.KeepAlive(pages)
	})
}
