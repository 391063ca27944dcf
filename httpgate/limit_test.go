package httpgate_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/bulkhead"
	"github.com/permitgate/permitgate/httpgate"
)

var urgent = httpgate.WithPriority(func(*http.Request) permitgate.Priority { return permitgate.PriorityHigh })

// limitedBy puts the site's client behind the limiter.
func (s site) limitedBy(l permitgate.Limiter, opts ...httpgate.TransportOption) site {
	client := s.Client()
	client.Transport = httpgate.LimitTransport(l, client.Transport, opts...)
	return s
}

func TestTheLimiterIsAskedForTheWeightKeyAndPriority(t *testing.T) {
	p := newPupil()
	key := httpgate.WithKey(byPath)
	http1(t, httpgate.Limit(p, weighing(3), key, urgent)(okHandler)).limitedBy(p, weighing(3), key, urgent).get("/a").want(t, 200, "ok")
	http1(t, httpgate.Limit(p)(okHandler)).limitedBy(p).get("/a").want(t, 200, "ok")
	described, plain := permitgate.Request{Weight: 3, Key: "/a", Priority: permitgate.PriorityHigh}, permitgate.Request{Weight: 1}
	for _, want := range []permitgate.Request{described, described, plain, plain} {
		got := <-p.requests
		if got.Route = ""; got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAnUrgentRequestTakesThePlaceOfAnother(t *testing.T) {
	g, holder := fullGate(t, permitgate.WithQueueCapacity(1))
	ordinary := http1(t, httpgate.Limit(g)(mustNotRun(t))).startGet("/")
	untilPending(t, g, 1)
	pressing := http1(t, httpgate.Limit(g, urgent)(okHandler)).startGet("/")
	(<-ordinary).wantRefusal(t, http.StatusServiceUnavailable, spread)
	holder.Release()
	(<-pressing).want(t, http.StatusOK, "ok")
}

func TestAWeightOfZeroIsAMistakeForAnyLimiter(t *testing.T) {
	for _, weight := range []int64{0, -1} {
		p := newPupil()
		http1(t, httpgate.Limit(p, weighing(weight))(mustNotRun(t))).get("/").wantRefusal(t, http.StatusInternalServerError, "")
		if err := http1(t, mustNotRun(t)).limitedBy(p, weighing(weight)).get("/").err; !errors.Is(err, permitgate.ErrInvalidWeight) {
			t.Errorf("a client got %v", err)
		}
	}
}

func TestAKeysOwnLimitIs429AndTheTotalIs503(t *testing.T) {
	b := newBulkhead(t, bulkhead.WithQueueCapacity(0), bulkhead.WithTotal(2))
	s := http1(t, httpgate.Limit(b, httpgate.WithKey(byPath))(http.HandlerFunc(streamUntilLeft)))
	s.open("/noisy")
	s.get("/noisy").wantRefusal(t, http.StatusTooManyRequests, spread)
	s.open("/second")
	s.get("/third").wantRefusal(t, http.StatusServiceUnavailable, spread)
	s.get("/noisy").wantRefusal(t, http.StatusTooManyRequests, spread)
}

func TestAResetIsA503EvenForAKeysLimit(t *testing.T) {
	if got := httpgate.Status(fmt.Errorf("%w: %w", permitgate.ErrReset, permitgate.ErrKeyLimit)); got != http.StatusServiceUnavailable {
		t.Errorf("got %d", got)
	}
}

func TestAWaiterThatAShrinkFailsIsToldToRetry(t *testing.T) {
	g := newGate(t, 10, permitgate.WithInitialTokens(0))
	queued := http1(t, httpgate.Limit(g, weighing(7))(mustNotRun(t))).startGet("/")
	sending := http1(t, mustNotRun(t)).limitedBy(g, weighing(7)).startGet("/")
	untilPending(t, g, 2)
	check(t, g.Resize(4))
	(<-queued).wantRefusal(t, http.StatusServiceUnavailable, spread)
	if err := (<-sending).err; !errors.Is(err, permitgate.ErrTooHeavy) {
		t.Errorf("a client got %v", err)
	}
}

func TestAKeyedBulkheadLimitsEachHost(t *testing.T) {
	b := newBulkhead(t, bulkhead.WithQueueCapacity(0))
	byHost := httpgate.WithKey(func(r *http.Request) string { return r.URL.Host })
	busy, other := http1(t, http.HandlerFunc(streamUntilLeft)).limitedBy(b, byHost), http1(t, okHandler).limitedBy(b, byHost)
	busy.open("/")
	if err := busy.get("/").err; !errors.Is(err, permitgate.ErrKeyLimit) {
		t.Errorf("the busy host gave %v", err)
	}
	other.get("/").want(t, http.StatusOK, "ok")
}

func TestAClientThatHangsUpWhileQueuedCanBeLoggedAs499(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		for want, opts := range map[int][]httpgate.Option{503: nil, 499: {httpgate.WithRefusal(refuseWith499)}} {
			g, _ := fullGate(t)
			logged := make(chan int, 1)
			limited := httpgate.Limit(g, opts...)(mustNotRun(t))
			s := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				log := httptest.NewRecorder()
				limited.ServeHTTP(log, r)
				logged <- log.Code
			}))
			r, leave := s.request(http.MethodGet, "/", nil)
			s.send(r)
			untilPending(t, g, 1)
			leave()
			if got := <-logged; got != want {
				t.Errorf("logged %d, want %d", got, want)
			}
		}
	})
}

func TestAnOptionsFunctionThatPanicsLeaksNothing(t *testing.T) {
	for name, opt := range map[string]httpgate.TransportOption{
		"weight":   httpgate.WithWeight(func(*http.Request) int64 { panic("bug") }),
		"key":      httpgate.WithKey(func(*http.Request) string { panic("bug") }),
		"priority": httpgate.WithPriority(func(*http.Request) permitgate.Priority { panic("bug") }),
		"exempt":   httpgate.WithExempt(func(*http.Request) bool { panic("bug") }),
	} {
		g, body := newGate(t, 1), &closeCounter{Reader: strings.NewReader("body")}
		server := recovered(func() { record(httpgate.Limit(g, opt)(mustNotRun(t))) })
		client := recovered(func() {
			_, _ = httpgate.LimitTransport(g, roundTripFunc(nil), opt).RoundTrip(httptest.NewRequest(http.MethodPost, "/", body)) //nolint:bodyclose // it panics
		})
		if server != "bug" || client != "bug" || body.closes != 1 || g.Active() != 0 {
			t.Errorf("%s: recovered %v and %v, with %d closes and %d units active", name, server, client, body.closes, g.Active())
		}
	}
}

func TestALimiterThatDoesNotLearnCostsNoWrapperAndOneAllocation(t *testing.T) {
	w := httptest.NewRecorder()
	never := httpgate.WithOutcome(func(*http.Request, int, error) error { panic("asked for an outcome") })
	limited := httpgate.Limit(newGate(t, 1), httpgate.WithKey(byPath), urgent, never)(http.HandlerFunc(func(got http.ResponseWriter, _ *http.Request) {
		if got != w {
			t.Error("the writer is wrapped")
		}
	}))
	for _, server := range []*http.Server{{}, {WriteTimeout: time.Minute}} {
		r := httptest.NewRequestWithContext(context.WithValue(t.Context(), http.ServerContextKey, server), http.MethodPost, "/", strings.NewReader("body"))
		r.ContentLength = -1
		if got := testing.AllocsPerRun(100, func() { limited.ServeHTTP(w, r) }); got > 1 {
			t.Errorf("%v allocations with a WriteTimeout of %v", got, server.WriteTimeout)
		}
	}
}
