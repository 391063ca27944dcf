package httpgate_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

const row = "row\n"

// rows writes 200 rows or stops with its context, which midway may end after 22.
func rows(flush bool, midway func(context.Context)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for i := 1; i <= 200 && r.Context().Err() == nil; i++ {
			_, _ = io.WriteString(w, row)
			if i == 22 {
				if flush {
					_ = http.NewResponseController(w).Flush()
				}
				midway(r.Context())
			}
		}
	}
}

func (l *landlord) cancelAndAwait(ctx context.Context) {
	l.cancel()
	<-ctx.Done()
}

// recovering swallows every panic, as some frameworks do.
func recovering(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() { _ = recover() }()
		next.ServeHTTP(w, r)
	})
}

// buffering holds the answer back until its handler returns, as a compressor may.
func buffering(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		buffer := bufio.NewWriter(w)
		next.ServeHTTP(bufferedWriter{w, buffer}, r)
		_ = buffer.Flush()
	})
}

type bufferedWriter struct {
	http.ResponseWriter
	buffer io.Writer
}

func (b bufferedWriter) Write(p []byte) (int, error) { return b.buffer.Write(p) }

func timingOut(next http.Handler) http.Handler { return http.TimeoutHandler(next, patience, "") }

func TestAnAnswerThatItsLimiterCutShortDoesNotLookWhole(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		for name, test := range map[string]struct {
			outer, inner middleware
			flush        bool
		}{
			"flushed":             {unlimited, unlimited, true},
			"not flushed":         {unlimited, unlimited, false},
			"written afterwards":  {unlimited, buffering, false},
			"behind a recovery":   {recovering, unlimited, true},
			"behind a timeout":    {timingOut, unlimited, false},
			"around another gate": {unlimited, httpgate.Limit(newGate(t, 1)), true},
		} {
			t.Run(name, func(t *testing.T) {
				whole := test.inner(rows(test.flush, func(context.Context) {}))
				for _, limit := range []middleware{unlimited, httpgate.Limit(newLandlord())} {
					serve(t, test.outer(limit(whole))).get("/").want(t, http.StatusOK, strings.Repeat(row, 200))
				}
				l := newLandlord()
				if got := serve(t, test.outer(httpgate.Limit(l)(test.inner(rows(test.flush, l.cancelAndAwait))))).get("/"); got.err == nil {
					t.Errorf("got a clean %d with %d rows", got.status, len(got.body)/len(row))
				}
				until(t, "the grant is finished", func() bool { return l.finished.Load() == 1 })
			})
		}
	})
}

// Many wrappers are older than http.ResponseController, and have Hijack but no Unwrap.
func TestACutAnswerDoesNotLookWholeBehindARecoveryAndAWriterWithNoDeadlines(t *testing.T) {
	type hijacker struct {
		http.ResponseWriter
		http.Hijacker
	}
	behind := func(next http.Handler) site {
		return http1(t, recovering(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(hijacker{w, w.(http.Hijacker)}, r)
		})))
	}
	behind(rows(false, func(context.Context) {})).get("/").want(t, http.StatusOK, strings.Repeat(row, 200))
	l := newLandlord()
	if got := behind(httpgate.Limit(l)(rows(false, l.cancelAndAwait))).get("/"); got.err == nil {
		t.Errorf("got a clean %d with %d rows", got.status, len(got.body)/len(row))
	}
}

// Such a body ends where its connection does.
func TestACutAnswerToHTTP10DoesNotLookWhole(t *testing.T) {
	const request = "GET / HTTP/1.0\r\n\r\n"
	_, err := io.ReadAll(http1(t, rows(true, func(context.Context) {})).raw(request))
	check(t, err)
	l := newLandlord()
	if got, err := io.ReadAll(http1(t, httpgate.Limit(l)(rows(true, l.cancelAndAwait))).raw(request)); err == nil {
		t.Errorf("got a clean end after %d bytes", len(got))
	}
}

func TestAnAnswerThatCannotHaveBeenCutStands(t *testing.T) {
	spent := limiterFunc(func(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
		ctx, cancel := context.WithCancel(ctx)
		cancel()
		return permitgate.Grant{Context: ctx}, nil
	})
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		serve(t, httpgate.Limit(spent)(okHandler)).get("/").want(t, http.StatusOK, "ok") // it never looks at its context
		l := newLandlord()
		serve(t, httpgate.Limit(l)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "2")
			answerOK(w, r)
			l.cancelAndAwait(r.Context())
		}))).get("/").want(t, http.StatusOK, "ok")
	})
}

func describeAnswer(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "max-age=3600")
	w.Header().Set("ETag", `"v1"`)
	w.Header().Set("Content-Length", "1000")
}

func TestTheRefusalOfACancelledHandlerHasNoneOfItsHeaders(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		l := newLandlord()
		limited := httpgate.Limit(l)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			describeAnswer(w)
			w.Header().Set("Content-Encoding", "br")
			w.Header().Add("Vary", "Accept-Encoding")
			l.cancelAndAwait(r.Context())
		}))
		got := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Vary", "Origin")
			w.Header().Set("Cache-Control", "no-store")
			limited.ServeHTTP(w, r)
		})).get("/")
		if outer := fmt.Sprint(got.header["Vary"], got.header["Cache-Control"]); outer != "[Origin] [no-store]" {
			t.Errorf("the outer handler's headers are %s", outer)
		}
		got.header.Del("Vary")
		got.header.Del("Cache-Control")
		got.wantRefusal(t, http.StatusServiceUnavailable, spread)
	})
}
