package httpgate_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

func TestEachStatusHasItsResult(t *testing.T) {
	overloaded, none := permitgate.ErrOverloaded, permitgate.ErrNoResult
	for status, want := range map[int]struct{ server, client error }{
		200: {nil, nil}, 204: {nil, nil}, 304: {nil, nil},
		404: {none, none}, 500: {none, none}, 502: {none, none},
		429: {none, overloaded}, 503: {overloaded, overloaded}, 504: {overloaded, overloaded},
	} {
		server, client := newPupil(), newPupil()
		http1(t, httpgate.Limit(server)(answering(status))).limitedBy(client).get("/").want(t, status, "")
		server.wantResult(t, want.server)
		client.wantResult(t, want.client)
	}
}

// A logging writer offers nothing but through Unwrap.
type logging struct{ http.ResponseWriter }

func (l logging) Unwrap() http.ResponseWriter { return l.ResponseWriter }

func TestAServersResultIsWhatItsClientSaw(t *testing.T) {
	const late = http.StatusServiceUnavailable
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		want    error
	}{
		"silence": {func(http.ResponseWriter, *http.Request) {}, nil},
		"hints":   {func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(103); w.WriteHeader(late) }, permitgate.ErrOverloaded},
		"written": {func(w http.ResponseWriter, r *http.Request) { answerOK(w, r); w.WriteHeader(late) }, nil},
		"flushed": {func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).Flush()
			w.WriteHeader(late)
		}, nil},
		"copied": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.CopyN(w, strings.NewReader("ok"), 2)
			w.WriteHeader(late)
		}, nil},
		"released": {func(w http.ResponseWriter, r *http.Request) { httpgate.Release(r.Context()); w.WriteHeader(late) }, permitgate.ErrNoResult},
		"hijacked": {switchAndHangUp, permitgate.ErrNoResult},
		"panicked": {func(http.ResponseWriter, *http.Request) { panic("bug") }, permitgate.ErrNoResult},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPupil()
			limited := httpgate.Limit(p)(test.handler)
			http1(t, limited).get("/")
			p.wantResult(t, test.want)
			http1(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { limited.ServeHTTP(logging{w}, r) })).get("/")
			p.wantResult(t, test.want)
		})
	}
}

func TestATimeoutIsOverloadAndALeavingClientIsNot(t *testing.T) {
	giveUp := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		<-r.Context().Done()
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		p := newPupil()
		s := serve(&http.Server{Handler: http.TimeoutHandler(httpgate.Limit(p)(giveUp), time.Second, "")})
		s.get("/")
		p.wantResult(t, context.DeadlineExceeded)
		r, leave := s.request(http.MethodGet, "/", nil)
		time.AfterFunc(time.Millisecond, leave)
		s.do(r)
		p.wantResult(t, context.Canceled)
	})
}

func TestAnAnswerThatMissesTheWriteTimeoutIsOverloadButALongStreamIsNot(t *testing.T) {
	slow := func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(3 * time.Second):
			answerOK(w, r)
		case <-r.Context().Done():
		}
	}
	stream := func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{})
		w.(http.Flusher).Flush()
		slow(w, r)
	}
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		for want, handler := range map[error]http.HandlerFunc{context.DeadlineExceeded: slow, nil: stream} {
			p := newPupil()
			g, holder := fullGate(t)
			time.AfterFunc(2*time.Second, holder.Release) // the wait counts too
			limited := httpgate.Limit(g)(httpgate.Limit(p)(handler))
			serve(&http.Server{WriteTimeout: 4 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				limited.ServeHTTP(flushing{logging{w}}, r)
			})}).get("/")
			p.wantResult(t, want)
		}
	})
}

type flushing struct{ logging }

func (f flushing) Flush() { f.ResponseWriter.(http.Flusher).Flush() }

func TestAClientsTimeoutIsOverloadBeforeAndAfterTheHeader(t *testing.T) {
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
		for _, handler := range []http.HandlerFunc{silent, streamUntilLeft} {
			p := newPupil()
			s := serve(&http.Server{Handler: handler}).limitedBy(p)
			s.Client().Timeout = time.Second
			s.get("/")
			p.wantResult(t, context.DeadlineExceeded)

			r, _ := s.request(http.MethodGet, "/", nil)
			ctx, cancel := context.WithCancelCause(r.Context())
			time.AfterFunc(time.Millisecond, func() { cancel(permitgate.ErrOverloaded) })
			s.do(r.WithContext(ctx))
			p.wantResult(t, context.Canceled)
		}
	})
}

func TestATransportsOwnTimeoutIsOverloadAndItsOtherErrorsAreThemselves(t *testing.T) {
	noRoute := errors.New("no route")
	for err, want := range map[error]error{os.ErrDeadlineExceeded: context.DeadlineExceeded, noRoute: noRoute} {
		p := newPupil()
		client := http.Client{Transport: httpgate.LimitTransport(p, roundTripFunc(func(*http.Request) (*http.Response, error) { return nil, err }))}
		if _, got := client.Get("http://test/"); !errors.Is(got, err) { //nolint:bodyclose // there is no response
			t.Errorf("got %v, want %v", got, err)
		}
		p.wantResult(t, want)
	}
}

func TestASwitchedConnectionSaysNothingToAClientsLimiter(t *testing.T) {
	p := newPupil()
	conn, _ := http1(t, http.HandlerFunc(switchToEcho)).limitedBy(p).upgrade()
	check(t, conn.Close())
	p.wantResult(t, permitgate.ErrNoResult)
}

func TestTheOutcomeCanBeReplaced(t *testing.T) {
	for status, want := range map[int]error{502: permitgate.ErrOverloaded, 404: permitgate.ErrNoResult} {
		server, client := newPupil(), newPupil()
		http1(t, httpgate.Limit(server, badGatewayIsOverload)(answering(status))).limitedBy(client, badGatewayIsOverload).get("/")
		server.wantResult(t, want)
		client.wantResult(t, want)
	}
}

func TestAnOutcomeFunctionThatPanicsLeaksNothing(t *testing.T) {
	p := newPupil()
	buggy := httpgate.WithOutcome(func(*http.Request, int, error) error { panic("bug") })
	s := http1(t, okHandler).limitedBy(p, buggy)
	for _, call := range []func(){
		func() { record(httpgate.Limit(p, buggy)(okHandler)) },
		func() { r, _ := s.request(http.MethodGet, "/", nil); s.do(r) },
	} {
		if got := recovered(call); got != "bug" {
			t.Errorf("recovered %v", got)
		}
		p.wantResult(t, permitgate.ErrNoResult)
	}
}

func TestALearnersHandlerCanStillFlushHijackAndSetDeadlines(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		body, _ := serve(t, httpgate.Limit(newPupil())(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			if errors.Join(control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{}), control.EnableFullDuplex()) == nil {
				streamUntilLeft(w, r)
			}
		}))).open("/")
		wantRead(t, body, "hello")
	})
	synctest.Test(t, func(t *testing.T) {
		s, _ := inMemory(t, &http.Server{Handler: httpgate.Limit(newPupil())(http.HandlerFunc(switchToEcho))})
		conn, _ := s.upgrade()
		wantEcho(t, conn)
	})
}

func TestABrokenResponseBodyIsNoSuccess(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		p, abort := newPupil(), make(chan struct{})
		body, _ := serve(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			<-abort
			panic(http.ErrAbortHandler)
		})).limitedBy(p).open("/")
		close(abort)
		_, err := io.ReadAll(body)
		if err == nil {
			t.Fatal("the body ended cleanly")
		}
		p.wantResult(t, err)
	})
}
