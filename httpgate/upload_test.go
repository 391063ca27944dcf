package httpgate_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

var overloadedLimiter = refusing(permitgate.ErrQueueFull)

func TestSmallRefusedPostsShareOneConnection(t *testing.T) {
	for name, limit := range map[string]func(http.Handler) http.Handler{
		"Limit":       httpgate.Limit(overloadedLimiter),
		"WithRefusal": httpgate.Limit(overloadedLimiter, httpgate.WithRefusal(refuseWith499)),
	} {
		synctest.Test(t, func(t *testing.T) {
			s, listener := inMemory(t, &http.Server{Handler: limit(mustNotRun(t))})
			for i := range 50 {
				// Given a reader that it does not know, the client writes the header by itself.
				r, _ := s.request(http.MethodPost, "/", io.MultiReader(strings.NewReader("small")))
				r.ContentLength = []int64{5, -1}[i%2]
				s.do(r).want(t, http.StatusServiceUnavailable, "Service Unavailable\n")
				time.Sleep(time.Second) // past every deadline that the refusal set
			}
			if got := listener.dials.Load(); got != 1 {
				t.Errorf("%s: %d connections", name, got)
			}
		})
	}
}

func TestARefusalWaitsForABodyBrieflyOrNotAtAllAndThenLingers(t *testing.T) {
	for head, wait := range map[string]time.Duration{
		"Content-Length: 10":                           50 * time.Millisecond,
		"Transfer-Encoding: chunked":                   50 * time.Millisecond,
		"Content-Length: 10\r\nConnection: close":      50 * time.Millisecond,
		"Content-Length: 10\r\nExpect: 100-continue":   0,
		"Content-Length: 100000":                       0,
		"Content-Length: 100000\r\nConnection: close":  0,
		"Content-Length: 9000000\r\nConnection: close": 0,
	} {
		synctest.Test(t, func(t *testing.T) {
			_, listener := inMemory(t, &http.Server{Handler: httpgate.Limit(overloadedLimiter)(mustNotRun(t))})
			conn, start := listener.dial(), time.Now()
			check(t, conn.SetDeadline(start.Add(patience)))
			fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: test\r\n%s\r\n\r\n", head)
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			check(t, err)
			answered := time.Since(start)
			_, err = io.Copy(io.Discard, conn)
			check(t, errors.Join(err, response.Body.Close()))
			if lingered := time.Since(start) - answered; response.StatusCode != 503 || !response.Close || answered != wait || lingered < 500*time.Millisecond {
				t.Errorf("%q: got %d after %v, with Close %v, and the end %v later", head, response.StatusCode, answered, response.Close, lingered)
			}
		})
	}
}

func TestARefusedUploadThatAskedToCloseGetsItsAnswer(t *testing.T) {
	s := http1(t, httpgate.Limit(overloadedLimiter)(mustNotRun(t)))
	upload := make([]byte, 8<<20)
	for range 10 {
		r, _ := s.request(http.MethodPost, "/", bytes.NewReader(upload))
		r.Close = true
		s.do(r).wantRefusal(t, http.StatusServiceUnavailable, spread)
	}
}

func TestARefusalFunctionGetsTheWholeBodyAndALiveContext(t *testing.T) {
	echo := httpgate.WithRefusal(func(w http.ResponseWriter, r *http.Request, _ error) {
		if r.Context().Err() == nil {
			echoBody(w, r)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		s, _ := inMemory(t, &http.Server{Handler: httpgate.Limit(overloadedLimiter, echo)(mustNotRun(t))})
		for _, body := range []string{"small", strings.Repeat("large", 20_000)} {
			r, _ := s.request(http.MethodPost, "/", io.MultiReader(strings.NewReader(body)))
			s.do(r).want(t, http.StatusOK, body)
		}
		r, upload := s.unfinished(4)
		replied := s.send(r)
		time.Sleep(200 * time.Millisecond)
		_, err := io.WriteString(upload, "late")
		check(t, errors.Join(err, upload.Close()))
		(<-replied).want(t, http.StatusOK, "late")
	})
}

// Once a read has timed out, every request on that connection has an ended context.
func TestAConnectionWhoseReadTimedOutIsNeverUsedAgain(t *testing.T) {
	insist := httpgate.WithRefusal(func(w http.ResponseWriter, _ *http.Request, _ error) { w.Header().Del("Connection") })
	slowly := func(next http.Handler) http.Handler { // the server is already watching for the next request
		return readFirst(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, upload := io.Pipe()
			time.AfterFunc(200*time.Millisecond, func() { _ = upload.Close() })
			r.Body = body
			next.ServeHTTP(w, r)
		}))
	}
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		mux.Handle("POST /", slowly(httpgate.Limit(overloadedLimiter, insist)(mustNotRun(t))))
		mux.Handle("GET /", httpgate.Limit(newGate(t, 1))(okHandler))
		s, _ := inMemory(t, &http.Server{Handler: mux})
		r, _ := s.request(http.MethodPost, "/", strings.NewReader("body"))
		check(t, s.do(r).err)
		s.get("/").want(t, http.StatusOK, "ok")
	})
}

func TestARefusalFunctionCanKeepTheConnectionOfALargeBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keep := httpgate.WithRefusal(func(w http.ResponseWriter, _ *http.Request, _ error) {
			had := w.Header().Get("Connection")
			w.Header().Del("Connection")
			fmt.Fprint(w, had)
		})
		s, listener := inMemory(t, &http.Server{Handler: httpgate.Limit(newGate(t, 1), weighing(2), keep)(mustNotRun(t))})
		for range 2 {
			r, _ := s.request(http.MethodPost, "/", bytes.NewReader(make([]byte, 100<<10)))
			s.do(r).want(t, http.StatusOK, "close")
		}
		if got := listener.dials.Load(); got != 1 {
			t.Errorf("%d connections", got)
		}
	})
}

func TestARefusalLeavesOutTheTextThatAnRPCClientWouldNotRead(t *testing.T) {
	closed := newGate(t, 1)
	closed.Close()
	for _, header := range []http.Header{{"Connect-Protocol-Version": {"1"}}, {"Content-Type": {"application/grpc-web+proto"}}} {
		post := func(limit func(http.Handler) http.Handler) reply {
			s := http1(t, limit(mustNotRun(t)))
			r, _ := s.request(http.MethodPost, "/", strings.NewReader("small"))
			r.Header = header
			return s.do(r)
		}
		got := post(httpgate.Limit(closed))
		got.want(t, http.StatusServiceUnavailable, "")
		got.wantRetryAfter(t, spread)
	}
}

func readFirst(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 64<<10))
		if err != nil {
			http.Error(w, "the body is incomplete or over 64 KiB", http.StatusBadRequest)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}
