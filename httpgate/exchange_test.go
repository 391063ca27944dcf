package httpgate_test

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

// proxyTo makes a proxy that is limited by g, unless that is nil.
func proxyTo(t *testing.T, backend site, g *permitgate.Gate) *httputil.ReverseProxy {
	target, err := url.Parse(backend.URL)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = backend.Client().Transport, log.New(io.Discard, "", 0)
	if g != nil {
		proxy.Transport = httpgate.LimitTransport(g, proxy.Transport)
	}
	return proxy
}

// switchAndHangUp leaves no goroutine behind a connection that nobody closes.
func switchAndHangUp(w http.ResponseWriter, _ *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	_ = conn.Close()
}

func TestAProxyThatDropsASwitchedConnectionKeepsNoPermit(t *testing.T) {
	g := newGate(t, 2, permitgate.WithQueueCapacity(0))
	backend := http1(t, http.HandlerFunc(switchAndHangUp))
	panicking := proxyTo(t, backend, g)
	panicking.ModifyResponse = func(*http.Response) error { panic("bug") }
	for name, test := range map[string]struct {
		proxy    http.Handler
		protocol string
	}{
		"cannot hijack":    {http.TimeoutHandler(proxyTo(t, backend, g), patience, ""), "echo"},
		"another protocol": {proxyTo(t, backend, g), "websocket"},
		"a panic":          {panicking, "echo"},
	} {
		s := http1(t, test.proxy)
		r, _ := s.request(http.MethodGet, "/", nil)
		r.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {test.protocol}}
		if got := s.do(r); got.err == nil && got.status != http.StatusBadGateway {
			t.Errorf("%s: got %d", name, got.status)
		}
		untilIdle(t, g)
	}
}

func TestAProxiedConnectionHoldsItsPermitWhileItLasts(t *testing.T) {
	g := newGate(t, 1)
	conn, _ := http1(t, proxyTo(t, http1(t, http.HandlerFunc(switchToEcho)), g)).upgrade()
	wantEcho(t, conn)
	wantActive(t, g, 1)
	check(t, conn.Close())
	untilIdle(t, g)
}

func TestAConnectionThatAHandlerDialledOutlivesItsRequest(t *testing.T) {
	g := newGate(t, 1)
	backend := http1(t, http.HandlerFunc(switchToEcho)).limitedBy(g)
	r, _ := backend.request(http.MethodGet, "/", nil)
	r.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	ctx, cancel := context.WithCancel(context.WithValue(r.Context(), http.ServerContextKey, new(http.Server)))
	response, err := backend.Client().Do(r.WithContext(ctx))
	cancel()
	check(t, err)
	untilIdle(t, g)
	wantEcho(t, response.Body.(io.ReadWriter))
	check(t, response.Body.Close())
}

func TestAResponseKnownToBeEmptyHoldsNothing(t *testing.T) {
	stillOpen := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Length", "0")
		w.WriteHeader(http.StatusAccepted)
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		for _, handler := range []http.HandlerFunc{answering(http.StatusAccepted), stillOpen} {
			g := newGate(t, 1)
			s := serve(t, handler)
			inner := s.Client().Transport
			s.Client().Transport = roundTripFunc(func(r *http.Request) (*http.Response, error) { // as tracing does
				response, err := inner.RoundTrip(r)
				if err == nil {
					response.Body = struct{ io.ReadCloser }{response.Body}
				}
				return response, err
			})
			s.limitedBy(g).open("/")
			wantActive(t, g, 0)
		}
	})
}

func TestAHandMadeResponseWithNoLengthHoldsItsPermit(t *testing.T) {
	g := newGate(t, 1)
	body, err := through(t.Context(), g, withBody(io.NopCloser(strings.NewReader("body"))))
	check(t, err)
	wantActive(t, g, 1)
	check(t, body.Close())
}

func withBody(body io.ReadCloser) roundTripFunc {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
	}
}

func TestAWaitThatEndsWithACauseGivesBothErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := fullGate(t)
		cause := errors.New("the user went away")
		cancelled, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(time.Second, func() { cancel(cause) })
		expired, stop := context.WithTimeoutCause(t.Context(), 2*time.Second, cause)
		defer stop()
		for _, ctx := range []context.Context{cancelled, expired} {
			_, err := through(ctx, g, nil)
			timeout := (&url.Error{Err: err}).Timeout()
			if !errors.Is(err, ctx.Err()) || !errors.Is(err, cause) || timeout != (ctx == expired) {
				t.Errorf("got %v with Timeout %v, want %v and its cause", err, timeout, ctx.Err())
			}
		}
		plain, leave := context.WithCancel(t.Context())
		leave()
		if _, err := through(plain, g, nil); err != context.Canceled {
			t.Errorf("with no cause, got %v", err)
		}
	})
}

type closerFunc func() error

func (f closerFunc) Close() error           { return f() }
func (closerFunc) Read([]byte) (int, error) { return 0, io.EOF }

func TestThePermitOutlastsTheInnerBodysClose(t *testing.T) {
	g, failure := newGate(t, 1), errors.New("close failed")
	body, err := through(t.Context(), g, withBody(closerFunc(func() error {
		wantActive(t, g, 1)
		return failure
	})))
	check(t, err)
	if err := body.Close(); err != failure {
		t.Errorf("Close gave %v", err)
	}
	wantActive(t, g, 0)
}

// A watchedContext never ends, and counts what is registered with it.
type watchedContext struct {
	context.Context
	done     chan struct{}
	watchers atomic.Int64
}

func (c *watchedContext) Done() <-chan struct{} { return c.done }

func (c *watchedContext) AfterFunc(func()) func() bool {
	c.watchers.Add(1)
	return func() bool { c.watchers.Add(-1); return true }
}

func TestAFinishedRequestLeavesNothingOnALongLivedContext(t *testing.T) {
	read := func(body io.ReadCloser) { _, _ = io.ReadAll(body) }
	closeIt := func(body io.ReadCloser) { _ = body.Close() }
	drop := func(io.ReadCloser) {}
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		for name, test := range map[string]struct {
			handler http.HandlerFunc
			finish  func(io.ReadCloser)
		}{"read": {answerOK, read}, "closed": {answerOK, closeIt}, "empty": {answering(http.StatusAccepted), drop}} {
			for _, l := range []permitgate.Limiter{newGate(t, 1), newLandlord()} {
				s := serve(t, test.handler).limitedBy(l)
				ctx := &watchedContext{Context: context.Background(), done: make(chan struct{})}
				r, _ := s.request(http.MethodGet, "/", nil)
				response, err := s.Client().Do(r.WithContext(ctx)) //nolint:bodyclose // that is up to finish
				check(t, err)
				test.finish(response.Body)
				until(t, "the context is free of "+name, func() bool { return ctx.watchers.Load() == 0 })
			}
		}
	})
}
