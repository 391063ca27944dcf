package httpgate_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/httpgate"
)

func newBulkhead(t *testing.T, opts ...bulkhead.Option) *bulkhead.Bulkhead {
	b, err := bulkhead.NewKeyed(1, opts...)
	check(t, err)
	return b
}

func byPath(r *http.Request) string { return r.URL.Path }

func TestAHandlerRunsUnderItsWeight(t *testing.T) {
	g := newGate(t, 10)
	report := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, g.Active()) })
	http1(t, httpgate.Limit(g)(report)).get("/").want(t, http.StatusOK, "1")
	untilIdle(t, g)
	byLength := httpgate.WithWeight(func(r *http.Request) int64 { return int64(len(r.URL.Path)) })
	http1(t, httpgate.Limit(g, byLength)(report)).get("/abcd").want(t, http.StatusOK, "5")
	untilIdle(t, g)
}

func TestAQueuedRequestIsServedInTurn(t *testing.T) {
	g, holder := fullGate(t)
	queued := http1(t, httpgate.Limit(g)(okHandler)).startGet("/")
	untilPending(t, g, 1)
	holder.Release()
	(<-queued).want(t, http.StatusOK, "ok")
}

func TestThePermitComesBackHoweverTheHandlerFails(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		for name, fail := range map[string]http.HandlerFunc{
			"panic":  func(http.ResponseWriter, *http.Request) { panic("bug") },
			"abort":  func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			"Goexit": func(http.ResponseWriter, *http.Request) { runtime.Goexit() },
			"error":  http.NotFound,
		} {
			g, b := newGate(t, 1), newBulkhead(t)
			got := serve(t, httpgate.Limit(g)(httpgate.Limit(b, httpgate.WithKey(byPath))(fail))).get("/")
			if got.status == http.StatusOK {
				t.Errorf("%s: the failure was swallowed", name)
			}
			untilIdle(t, g)
			untilIdle(t, b)
		}
	})
}

func TestThePermitComesBackWhenAnInnerMiddlewareRefuses(t *testing.T) {
	outer, inner := newGate(t, 1), newGate(t, 1)
	inner.Close()
	s := http1(t, httpgate.Limit(outer)(httpgate.Limit(inner)(mustNotRun(t))))
	s.get("/").wantRefusal(t, http.StatusServiceUnavailable, spread)
	untilIdle(t, outer)
}

func TestAFlushingHandlerHoldsItsPermitUntilItsClientDisconnects(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		g := newGate(t, 1)
		body, leave := serve(t, httpgate.Limit(g)(http.HandlerFunc(streamUntilLeft))).open("/")
		wantRead(t, body, "hello")
		wantActive(t, g, 1)
		leave()
		untilIdle(t, g)
	})
}

func TestAHijackingHandlerHoldsItsPermitUntilItReturns(t *testing.T) {
	g := newGate(t, 1)
	conn, _ := http1(t, httpgate.Limit(g)(http.HandlerFunc(switchToEcho))).upgrade()
	wantEcho(t, conn)
	wantActive(t, g, 1)
	check(t, conn.Close())
	untilIdle(t, g)
}

func TestTheHandlerNeverRunsForAClientThatLeftTheQueue(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		g, holder := fullGate(t)
		s := serve(t, httpgate.Limit(g)(mustNotRun(t)))
		r, leave := s.request(http.MethodGet, "/", nil)
		replies := s.send(r)
		untilPending(t, g, 1)
		leave()
		<-replies
		untilPending(t, g, 0)
		holder.Release()
		untilIdle(t, g)
	})
}

func TestANestedAcquireEndsAtItsDeadlineAndLeavesTheOuterPermitIntact(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		var refusal error
		limit := httpgate.Limit(g, httpgate.WithRefusal(func(_ http.ResponseWriter, _ *http.Request, err error) { refusal = err }))
		record(limit(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), time.Second)
			defer cancel()
			limit(mustNotRun(t)).ServeHTTP(w, r.WithContext(ctx))
			wantActive(t, g, 1)
		})))
		if !errors.Is(refusal, context.DeadlineExceeded) {
			t.Errorf("the inner acquire gave %v", refusal)
		}
		wantActive(t, g, 0)
	})
}

// record serves a GET without a server, and returns the request.
func record(h http.Handler) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "/orders/1", nil)
	h.ServeHTTP(httptest.NewRecorder(), r)
	return r
}

func TestATimeoutHandlerKeepsTheLimitOnlyFromOutside(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := httpgate.Limit(newGate(t, 1, permitgate.WithQueueCapacity(0)))
		timeout := func(h http.Handler) http.Handler { return http.TimeoutHandler(h, time.Second, "") }
		overlapping := func(outer, inner func(http.Handler) http.Handler) int64 {
			var running atomic.Int64
			finish := make(chan struct{})
			defer synctest.Wait()
			defer close(finish)
			mux := http.NewServeMux()
			mux.HandleFunc("/", func(http.ResponseWriter, *http.Request) { running.Add(1); <-finish })
			for range 10 {
				record(outer(inner(mux)))
			}
			return running.Load()
		}
		if outside, inside := overlapping(timeout, limit), overlapping(limit, timeout); outside != 1 || inside != 10 {
			t.Errorf("%d ran at once with the timeout outside and %d with it inside, want 1 and 10", outside, inside)
		}
	})
}

func TestAnOuterHandlerSeesTheMatchedPattern(t *testing.T) {
	mux, limit := http.NewServeMux(), httpgate.Limit(newGate(t, 2))
	mux.Handle("GET /orders/{id}", okHandler)
	if got := record(limit(limit(mux))).Pattern; got != "GET /orders/{id}" {
		t.Errorf("the pattern is %q", got)
	}
}

func TestAnExemptRequestNeedsNoPermit(t *testing.T) {
	g, _ := fullGate(t, permitgate.WithQueueCapacity(0))
	health := httpgate.WithExempt(func(r *http.Request) bool { return r.URL.Path == "/healthz" })
	s := http1(t, httpgate.Limit(g, health)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		httpgate.Release(r.Context()) // has nothing to release
		answerOK(w, r)
	})))
	s.get("/").wantRefusal(t, http.StatusServiceUnavailable, spread)
	s.get("/healthz").want(t, http.StatusOK, "ok")
	g.Close()
	s.get("/healthz").want(t, http.StatusOK, "ok")
	wantActive(t, g, 1)
}

func TestABusyTenantLeavesTheOthersServed(t *testing.T) {
	b := newBulkhead(t, bulkhead.WithQueueCapacity(0), bulkhead.WithMaxKeys(2))
	s := http1(t, httpgate.Limit(b, httpgate.WithKey(byPath))(http.HandlerFunc(streamUntilLeft)))
	_, leaveFirst := s.open("/noisy")
	s.get("/noisy").wantRefusal(t, http.StatusTooManyRequests, spread)
	quiet, leaveSecond := s.open("/quiet")
	wantRead(t, quiet, "hello")
	s.get("/one-key-too-many").wantRefusal(t, http.StatusServiceUnavailable, spread)
	leaveFirst()
	leaveSecond()
	untilIdle(t, b)
}

func TestReleaseFreesEveryEnclosingMiddlewareOnce(t *testing.T) {
	g, b := newGate(t, 2), newBulkhead(t)
	_, err := g.TryAcquire() // a second release would free this unit
	check(t, err)
	skipped := httpgate.Limit(g, httpgate.WithExempt(func(*http.Request) bool { return true }))
	s := http1(t, httpgate.Limit(g)(httpgate.Limit(b, httpgate.WithKey(byPath))(skipped(
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			httpgate.Release(r.Context())
			httpgate.Release(r.Context())
			streamUntilLeft(w, r)
		})))))

	_, leaveFirst := s.open("/events")
	_, leaveSecond := s.open("/events") // fits only because the first has released
	wantActive(t, g, 1)
	untilIdle(t, b)
	leaveFirst()
	leaveSecond()
	s.Close() // waits for the handlers
	wantActive(t, g, 1)
}

func TestAnObserverSeesOneEventForEachRequest(t *testing.T) {
	var admitted, refused atomic.Int64
	g, holder := fullGate(t, permitgate.WithObserver(permitgate.Observer{
		OnAdmit:  func(permitgate.AdmitEvent) { admitted.Add(1) },
		OnRefuse: func(permitgate.RefuseEvent) { refused.Add(1) },
	}))
	queued := http1(t, httpgate.Limit(g)(okHandler)).startGet("/")
	untilPending(t, g, 1)
	holder.Release()
	<-queued
	if admitted.Load() != 2 || refused.Load() != 0 {
		t.Errorf("%d admitted and %d refused, want the holder and the request alone", admitted.Load(), refused.Load())
	}
}

func TestTheFilesOfAnUploadAreStillRemoved(t *testing.T) {
	directory := t.TempDir()
	t.Setenv("TMPDIR", directory)
	files := func() int {
		entries, _ := os.ReadDir(directory)
		return len(entries)
	}
	var upload bytes.Buffer
	form := multipart.NewWriter(&upload)
	file, err := form.CreateFormFile("file", "name")
	check(t, err)
	_, err = io.WriteString(file, "more than fits in memory")
	check(t, errors.Join(err, form.Close()))

	s := http1(t, httpgate.Limit(newGate(t, 1))(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.ParseMultipartForm(1), files())
	})))
	r, _ := s.request(http.MethodPost, "/", &upload)
	r.Header.Set("Content-Type", form.FormDataContentType())
	s.do(r).want(t, http.StatusOK, "<nil> 1")
	until(t, "the file is removed", func() bool { return files() == 0 })
}

func TestBadArgumentsPanicAtOnceAndByName(t *testing.T) {
	g := newGate(t, 1)
	with := func(opts ...httpgate.Option) func() { return func() { httpgate.Limit(g, opts...) } }
	for _, test := range []struct {
		want  string
		build func()
	}{
		{"the limiter is nil", func() { httpgate.Limit(nil) }},
		{"the limiter is nil", func() { httpgate.Limit((*permitgate.Gate)(nil)) }},
		{"the limiter is nil", func() { httpgate.LimitTransport(limiterFunc(nil), nil) }},
		{"WithMaxWait must not be negative, got -1ns", with(httpgate.WithMaxWait(-1))},
		{"WithMaxQueuedBytes must not be negative, got -1", with(httpgate.WithMaxQueuedBytes(-1))},
		{"WithKey needs a function", with(httpgate.WithKey(nil))},
		{"WithPriority needs a function", with(httpgate.WithPriority(nil))},
		{"WithOutcome needs a function", with(httpgate.WithOutcome(nil))},
		{"the handler is nil", func() { httpgate.Limit(g)(nil) }},
		{"option 1 of 1 is nil", with(nil)},
		{"WithWeight needs a function", with(httpgate.WithWeight(nil))},
		{"WithExempt needs a function", with(httpgate.WithExempt(nil))},
		{"WithRefusal needs a function", with(httpgate.WithRefusal(nil))},
		{"WithRetryAfter must not be negative, got -1ns", with(httpgate.WithRetryAfter(-1))},
		{"option 2 of 2 is nil", func() { httpgate.LimitTransport(g, nil, urgent, nil) }},
	} {
		err, _ := recovered(test.build).(error)
		if !errors.Is(err, permitgate.ErrInvalidConfig) || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want a panic that says %q", err, test.want)
		}
	}
}

func recovered(fn func()) (value any) {
	defer func() { value = recover() }()
	fn()
	return nil
}
