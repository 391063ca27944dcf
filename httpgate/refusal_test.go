package httpgate_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/httpgate"
)

func weighing(weight int64) httpgate.TransportOption {
	return httpgate.WithWeight(func(*http.Request) int64 { return weight })
}

func TestEachRefusalHasItsStatusAndEchoesNothing(t *testing.T) {
	noQueue, _ := fullGate(t, permitgate.WithQueueCapacity(0))
	shortWait, _ := fullGate(t, permitgate.WithMaxWait(time.Nanosecond))
	closed, off, idle := newGate(t, 1), newGate(t, 1), newGate(t, 1)
	closed.Close()
	check(t, off.Resize(0))
	misplaced, err := bulkhead.New(1, 1, bulkhead.WithPartitioner(func(string) int { return 7 }))
	check(t, err)

	for name, test := range map[string]struct {
		limit      func(http.Handler) http.Handler
		status     int
		retryAfter string
	}{
		"queue full":      {httpgate.Limit(noQueue), 503, spread},
		"max wait":        {httpgate.Limit(shortWait), 503, spread},
		"switched off":    {httpgate.Limit(off), 503, spread},
		"closed":          {httpgate.Limit(closed), 503, spread},
		"too heavy":       {httpgate.Limit(idle, weighing(2)), 413, ""},
		"tenant's weight": {httpgate.Limit(newBulkhead(t), httpgate.WithKey(byPath), weighing(2)), 413, ""},
		"zero weight":     {httpgate.Limit(idle, weighing(0)), 500, ""},
		"negative weight": {httpgate.Limit(idle, weighing(-1)), 500, ""},
		"bad partitioner": {httpgate.Limit(misplaced, httpgate.WithKey(byPath)), 500, ""},
	} {
		t.Run(name, func(t *testing.T) {
			http1(t, test.limit(mustNotRun(t))).get("/%3Cscript%3E?q=%0D%0AX:y").wantRefusal(t, test.status, test.retryAfter)
		})
	}
}

func TestAResetIsA503WhateverItsReason(t *testing.T) {
	g, _ := fullGate(t)
	s := http1(t, httpgate.Limit(g)(mustNotRun(t)))
	for _, cause := range []error{
		errors.New("plain"), context.Canceled, permitgate.ErrOverloaded, permitgate.ErrTooHeavy, permitgate.ErrInvalidWeight,
	} {
		queued := s.startGet("/")
		untilPending(t, g, 1)
		check(t, g.Reset(permitgate.WithReason(fmt.Errorf("secret: %w", cause))))
		(<-queued).wantRefusal(t, http.StatusServiceUnavailable, spread)
	}
}

func TestAContextEndedByTheServerIsNotAnEmpty200(t *testing.T) {
	g, _ := fullGate(t)
	limited := httpgate.Limit(g)(mustNotRun(t))
	s := http1(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), time.Millisecond)
		defer cancel()
		if r.URL.Path == "/cancelled" {
			cancel()
		}
		limited.ServeHTTP(w, r.WithContext(ctx))
	}))
	s.get("/deadline").wantRefusal(t, http.StatusServiceUnavailable, spread)
	s.get("/cancelled").wantRefusal(t, http.StatusServiceUnavailable, spread)
}

func TestRetryAfterIsRoundedUpToSeconds(t *testing.T) {
	g := newGate(t, 1)
	g.Close()
	for d, want := range map[time.Duration]string{
		0: "", 1: "1", time.Second: "1", time.Second + 1: "2", time.Minute: "60", math.MaxInt64: "9223372037",
	} {
		s := http1(t, httpgate.Limit(g, httpgate.WithRetryAfter(d))(mustNotRun(t)))
		s.get("/").wantRefusal(t, http.StatusServiceUnavailable, want)
	}
}

func degrade(w http.ResponseWriter, r *http.Request, err error) {
	fmt.Fprintf(w, "%s %v %d", r.URL.Path, errors.Is(err, permitgate.ErrQueueFull), httpgate.Status(err))
}

func TestTheRefusalCanBeReplaced(t *testing.T) {
	g, _ := fullGate(t, permitgate.WithQueueCapacity(0))
	for retryAfter, opts := range map[string][]httpgate.Option{
		"":  {httpgate.WithRefusal(degrade)},
		"5": {httpgate.WithRefusal(degrade), httpgate.WithRetryAfter(5 * time.Second)},
	} {
		got := http1(t, httpgate.Limit(g, opts...)(mustNotRun(t))).get("/stale")
		got.want(t, http.StatusOK, "/stale true 503")
		got.wantRetryAfter(t, retryAfter)
	}
}

func TestNoErrorIsA200(t *testing.T) {
	if got := httpgate.Status(nil); got != http.StatusOK {
		t.Errorf("got %d", got)
	}
}

func TestRefusedClientsAreToldToComeBackAtDifferentTimes(t *testing.T) {
	for want, refuse := range map[int]http.Handler{
		1: httpgate.Limit(overloadedLimiter, httpgate.WithRetryAfter(time.Second))(mustNotRun(t)),
		5: httpgate.Limit(overloadedLimiter)(mustNotRun(t)),
	} {
		s, seen := http1(t, refuse), map[string]bool{}
		for range 200 { // The chance of missing a value is below 1e-18.
			got := s.get("/")
			got.wantRetryAfter(t, spread)
			seen[got.header.Get("Retry-After")] = true
		}
		if len(seen) != want {
			t.Errorf("got the values %v, want %d of them", seen, want)
		}
	}
}

func TestRefuseGivesAProxysRefusalsTheirStatusAndLeavesOtherErrorsAt502(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		full, _ := fullGate(t, permitgate.WithQueueCapacity(0))
		proxy := proxyTo(t, http1(t, mustNotRun(t)), full)
		proxy.ErrorHandler = httpgate.Refuse
		s := serve(t, proxy)
		s.get("/").wantRefusal(t, http.StatusServiceUnavailable, spread)
		upload, _ := s.request(http.MethodPost, "/", strings.NewReader("body"))
		s.do(upload).wantRefusal(t, http.StatusServiceUnavailable, spread)

		for _, failure := range []http.HandlerFunc{
			func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
			func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		} {
			backend := http1(t, failure)
			backend.Client().Transport.(*http.Transport).ResponseHeaderTimeout = 10 * time.Millisecond
			control, limited := proxyTo(t, backend, nil), proxyTo(t, backend, newGate(t, 1))
			limited.ErrorHandler = httpgate.Refuse
			serve(t, control).get("/").want(t, http.StatusBadGateway, "")
			serve(t, limited).get("/").wantRefusal(t, http.StatusBadGateway, "")
		}
	})
}

func TestRefuseWritesTheDefaultRefusalForAnyError(t *testing.T) {
	for err, want := range map[error]int{
		permitgate.ErrQueueFull: 503, permitgate.ErrKeyLimit: 429, permitgate.ErrClosed: 503, permitgate.ErrReset: 503,
		permitgate.ErrShrunk: 503, permitgate.ErrTooHeavy: 413, permitgate.ErrInvalidWeight: 500,
		context.Canceled: 503, context.DeadlineExceeded: 503, fmt.Errorf("secret: %w", permitgate.ErrShed): 503,
		errors.New("secret"): 502, nil: 502,
	} {
		retryAfter := map[int]string{503: spread, 429: spread}[want]
		http1(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			describeAnswer(w)
			httpgate.Refuse(w, r, err)
		})).get("/").wantRefusal(t, want, retryAfter)
	}
	fixed := httpgate.Limit(overloadedLimiter, httpgate.WithRefusal(httpgate.Refuse), httpgate.WithRetryAfter(time.Minute))
	http1(t, fixed(mustNotRun(t))).get("/").wantRefusal(t, http.StatusServiceUnavailable, "60")
}
