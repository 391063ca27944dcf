package httpgate_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// through sends a request to a fake transport, and leaves the body to the test.
func through(ctx context.Context, g *permitgate.Gate, inner roundTripFunc) (io.ReadCloser, error) {
	response, err := httpgate.LimitTransport(g, inner).RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	if response == nil {
		return nil, err
	}
	return response.Body, err
}

func TestATransportHoldsItsPermitUntilTheBodyIsClosed(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		g := newGate(t, 4)
		s := serve(t, http.HandlerFunc(streamUntilLeft)).limitedBy(g, weighing(2))
		body, _ := s.open("/")
		s.open("/")
		wantRead(t, body, "hello")
		wantActive(t, g, 4)
		check(t, body.Close())
		_ = body.Close()
		wantActive(t, g, 2)
	})
}

func TestATransportReleasesAtTheEndOfTheBodyOrAReadError(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		g, abort := newGate(t, 1), make(chan bool, 1)
		s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			answerOK(w, r)
			w.(http.Flusher).Flush()
			if <-abort {
				panic(http.ErrAbortHandler)
			}
		})).limitedBy(g)
		for _, aborted := range []bool{false, true} {
			body, _ := s.open("/")
			wantActive(t, g, 1)
			abort <- aborted
			if _, err := io.ReadAll(body); (err != nil) != aborted {
				t.Errorf("got the error %v from a response with aborted = %v", err, aborted)
			}
			wantActive(t, g, 0)
		}
	})
}

func TestAResponseThatCannotHaveABodyReleasesAtOnce(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		for status, method := range map[int]string{200: http.MethodHead, 204: http.MethodGet, 304: http.MethodGet} {
			g := newGate(t, 1)
			s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })).limitedBy(g)
			r, _ := s.request(method, "/", nil)
			response, err := s.Client().Do(r)
			check(t, err)
			wantActive(t, g, 0)
			check(t, response.Body.Close())
		}
	})
}

func TestACancelledRequestReleasesThoughItsBodyIsNeverClosed(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		g := newGate(t, 1)
		_, leave := serve(t, http.HandlerFunc(streamUntilLeft)).limitedBy(g).open("/")
		wantActive(t, g, 1)
		leave()
		untilIdle(t, g)
	})
}

func TestARedirectNeedsNoSecondUnit(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/old", http.RedirectHandler("/new", http.StatusFound))
	mux.Handle("/new", okHandler)
	g := newGate(t, 1, permitgate.WithQueueCapacity(0))
	http1(t, mux).limitedBy(g).get("/old").want(t, http.StatusOK, "ok")
	wantActive(t, g, 0)
}

func TestASwitchedConnectionStaysWritableAndHalfCloses(t *testing.T) {
	g := newGate(t, 1)
	conn, leave := http1(t, http.HandlerFunc(switchToEcho)).limitedBy(g).upgrade()
	leave()
	wantEcho(t, conn)
	wantActive(t, g, 1)
	check(t, conn.(interface{ CloseWrite() error }).CloseWrite())
	_, err := io.ReadAll(conn)
	check(t, err)
	wantActive(t, g, 0)
}

func TestASwitchedConnectionKeepsItsPermitPastItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		ctx, cancel := context.WithCancel(t.Context())
		conn, err := through(ctx, g, func(*http.Request) (*http.Response, error) {
			pipe, _ := net.Pipe()
			return &http.Response{StatusCode: http.StatusSwitchingProtocols, Body: pipe}, nil
		})
		check(t, err)
		cancel()
		synctest.Wait()
		wantActive(t, g, 1)
		if err := conn.(interface{ CloseWrite() error }).CloseWrite(); !errors.Is(err, http.ErrNotSupported) {
			t.Errorf("half-closing a pipe gave %v", err)
		}
		check(t, conn.Close())
		wantActive(t, g, 0)
	})
}

type closeCounter struct {
	io.Reader
	closes int
}

func (c *closeCounter) Close() error {
	c.closes++
	return nil
}

func TestARefusedRequestIsNotSentAndItsBodyIsClosed(t *testing.T) {
	g, _ := fullGate(t, permitgate.WithQueueCapacity(0))
	s := http1(t, mustNotRun(t)).limitedBy(g)
	body := &closeCounter{Reader: strings.NewReader("body")}
	r, _ := s.request(http.MethodPost, "/", body)
	if err := s.do(r).err; !errors.Is(err, permitgate.ErrQueueFull) || body.closes != 1 {
		t.Errorf("got %v and %d closes, want ErrQueueFull and 1", err, body.closes)
	}
}

func TestAClientsTimeoutEndsTheWaitForAPermit(t *testing.T) {
	g, _ := fullGate(t)
	s := http1(t, mustNotRun(t)).limitedBy(g)
	s.Client().Timeout = time.Millisecond
	if err := s.get("/").err; !errors.Is(err, context.DeadlineExceeded) || g.Pending() != 0 {
		t.Errorf("got %v with %d pending, want a timeout and none", err, g.Pending())
	}
}

func TestAnExemptRequestGoesStraightToTheDefaultTransport(t *testing.T) {
	g, _ := fullGate(t, permitgate.WithQueueCapacity(0))
	s := http1(t, okHandler)
	s.Client().Transport = httpgate.LimitTransport(g, nil, httpgate.WithExempt(func(*http.Request) bool { return true }))
	s.get("/").want(t, http.StatusOK, "ok")
}

func TestThePermitComesBackHoweverTheInnerTransportEnds(t *testing.T) {
	g, failure := newGate(t, 1, permitgate.WithQueueCapacity(0)), errors.New("no route")
	for _, test := range []struct {
		response *http.Response
		err      error
	}{{nil, failure}, {nil, nil}, {&http.Response{}, nil}, {&http.Response{Body: http.NoBody}, nil}} {
		_, err := through(t.Context(), g, func(*http.Request) (*http.Response, error) { return test.response, test.err })
		if err != test.err {
			t.Errorf("got %v, want %v", err, test.err)
		}
		wantActive(t, g, 0)
	}
	got := recovered(func() {
		_, _ = through(t.Context(), g, func(*http.Request) (*http.Response, error) { panic(failure) })
	})
	if got != failure {
		t.Errorf("recovered %v, want the transport's panic", got)
	}
	wantActive(t, g, 0)
}

type idleCloser struct {
	http.RoundTripper
	calls int
}

func (c *idleCloser) CloseIdleConnections() { c.calls++ }

func TestCloseIdleConnectionsReachesTheInnerTransport(t *testing.T) {
	g, inner := newGate(t, 1), new(idleCloser)
	(&http.Client{Transport: httpgate.LimitTransport(g, inner)}).CloseIdleConnections()
	(&http.Client{Transport: httpgate.LimitTransport(g, roundTripFunc(nil))}).CloseIdleConnections() // has no such method
	if inner.calls != 1 {
		t.Errorf("it was called %d times, want once", inner.calls)
	}
}

func TestAServersOptionIsNoTransportOption(t *testing.T) {
	for _, opt := range []httpgate.Option{httpgate.WithRetryAfter(0), httpgate.WithRefusal(degrade)} {
		if _, fits := opt.(httpgate.TransportOption); fits {
			t.Errorf("a %T can be given to a transport", opt)
		}
	}
}

func TestAForgottenBodyGivesItsPermitBackWhenCollected(t *testing.T) {
	forget := func(t *testing.T, s site, g *permitgate.Gate, header http.Header) {
		for range 3 {
			r, _ := s.request(http.MethodGet, "/", nil)
			r.Header = header
			_, err := s.Client().Do(r.WithContext(t.Context())) //nolint:bodyclose // that is the point
			check(t, err)
			until(t, "the permit is back", func() bool { runtime.GC(); return g.Active() < 2 })
		}
	}
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		g := newGate(t, 2)
		forget(t, serve(t, http.HandlerFunc(streamUntilLeft)), g, nil) // the control
		s := serve(t, http.HandlerFunc(streamUntilLeft)).limitedBy(g)
		kept, _ := s.open("/")
		forget(t, s, g, nil)
		forget(t, http1(t, http.HandlerFunc(switchAndHangUp)).limitedBy(g), g, http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}})
		wantActive(t, g, 1)
		wantRead(t, kept, "hello")
	})
}
