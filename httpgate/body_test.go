package httpgate_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

var echoBody = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
})

// unfinished returns a POST of that length, or -1, whose body the test writes.
func (s site) unfinished(length int64) (*http.Request, *io.PipeWriter) {
	body, upload := io.Pipe()
	r, _ := s.request(http.MethodPost, "/", body)
	context.AfterFunc(r.Context(), func() { _ = upload.Close() })
	r.ContentLength = length
	return r, upload
}

func (s site) stalledPost() <-chan reply {
	r, _ := s.unfinished(10)
	return s.send(r)
}

// The ends of two small POSTs.
const (
	knownLength = "Content-Length: 2\r\n\r\nhi"
	chunked     = "Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
)

func (s site) rawPost(rest string) net.Conn { return s.raw("POST / HTTP/1.1\r\nHost: test\r\n" + rest) }

func TestAStalledBodyDelaysNoRefusalAndIsCountedOnce(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		for name, test := range map[string]struct {
			option permitgate.Option
			end    func(*permitgate.Gate) // nil if the gate refuses by itself
		}{
			"no queue": {option: permitgate.WithQueueCapacity(0)},
			"max wait": {option: permitgate.WithMaxWait(time.Millisecond)},
			"reset":    {permitgate.WithQueueCapacity(20), func(g *permitgate.Gate) { check(t, g.Reset()) }},
			"close":    {permitgate.WithQueueCapacity(20), (*permitgate.Gate).Close},
		} {
			var refused atomic.Int64
			g, _ := fullGate(t, test.option, permitgate.WithObserver(permitgate.Observer{
				OnRefuse: func(permitgate.RefuseEvent) { refused.Add(1) },
			}))
			s := serve(t, httpgate.Limit(g)(mustNotRun(t)))
			var replies [20]<-chan reply
			for i := range replies {
				replies[i] = s.stalledPost()
			}
			if test.end != nil {
				untilPending(t, g, len(replies))
				test.end(g)
			}
			for _, replied := range replies {
				(<-replied).wantRefusal(t, http.StatusServiceUnavailable, spread)
			}
			if got := refused.Load(); got != int64(len(replies)) {
				t.Errorf("%s: %d refusals were observed, want %d", name, got, len(replies))
			}
		}
	})
}

func TestARefusalEndsAnHTTP1ConnectionWhoseBodyNeverComes(t *testing.T) {
	g := newGate(t, 1)
	g.Close()
	conn := http1(t, httpgate.Limit(g)(mustNotRun(t))).rawPost("Content-Length: 2\r\n\r\n")
	wantRead(t, conn, "HTTP/1.1 503")
	_, err := io.Copy(io.Discard, conn)
	check(t, errors.Join(err, conn.Close()))
}

func TestOtherRefusalsKeepTheirConnection(t *testing.T) {
	g := newGate(t, 1)
	g.Close()
	limited := httpgate.Limit(g, httpgate.WithRefusal(func(w http.ResponseWriter, r *http.Request, _ error) {
		_, _ = io.WriteString(w, r.RemoteAddr)
	}))(mustNotRun(t))
	for body, s := range map[string]site{"": http1(t, limited), "body": http2(t, limited)} {
		first, _ := s.request(http.MethodPost, "/", strings.NewReader(body))
		second, _ := s.request(http.MethodPost, "/", strings.NewReader(body))
		address := s.do(first).body
		s.do(second).want(t, http.StatusOK, address)
	}
}

func TestAReplacedRefusalCanReadTheBody(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		echo := httpgate.WithRefusal(func(w http.ResponseWriter, r *http.Request, _ error) { echoBody(w, r) })
		s := serve(t, httpgate.Limit(newGate(t, 1), weighing(2), echo)(mustNotRun(t)))
		r, _ := s.request(http.MethodPost, "/", strings.NewReader("body"))
		s.do(r).want(t, http.StatusOK, "body")
	})
}

func TestAQueuedFullDuplexHandlerAnswersBeforeItsBodyIsSent(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		for _, length := range []int64{-1, 4} {
			g, holder := fullGate(t)
			answered := make(chan error, 1)
			s := serve(t, httpgate.Limit(g)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				control := http.NewResponseController(w)
				answered <- errors.Join(control.EnableFullDuplex(), control.Flush())
				echoBody(w, r)
			})))
			r, upload := s.unfinished(length)
			replied := s.send(r)
			untilPending(t, g, 1)
			holder.Release()
			until(t, "the handler has answered", func() bool { return len(answered) == 1 })
			_, err := io.WriteString(upload, "late")
			check(t, errors.Join(<-answered, err, upload.Close()))
			(<-replied).want(t, http.StatusOK, "late")
		}
	})
}

func TestAFailedReadIsTheHandlersToAnswer(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		limited := httpgate.Limit(newGate(t, 1))(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, err := io.ReadAll(r.Body); errors.Is(err, os.ErrDeadlineExceeded) {
				w.WriteHeader(http.StatusRequestTimeout)
			}
		}))
		s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Millisecond))
			limited.ServeHTTP(w, r)
		}))
		(<-s.stalledPost()).want(t, http.StatusRequestTimeout, "")
	})
}

func TestOverHTTP2EvenAStreamingClientIsSeenToLeave(t *testing.T) {
	g, _ := fullGate(t)
	s := http2(t, httpgate.Limit(g)(mustNotRun(t)))
	r, leave := s.request(http.MethodPost, "/", io.MultiReader(strings.NewReader(strings.Repeat("x", 100<<10))))
	replies := s.send(r)
	untilPending(t, g, 1)
	leave()
	<-replies
	untilPending(t, g, 0)
}

func TestARefusedRequestIsNotInvitedToSendItsBody(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		g, _ := fullGate(t, permitgate.WithQueueCapacity(0))
		s := serve(t, httpgate.Limit(g)(mustNotRun(t)))
		r, _ := s.request(http.MethodPost, "/", strings.NewReader("body"))
		r.Header.Set("Expect", "100-continue")
		trace := &httptrace.ClientTrace{Got100Continue: func() { t.Error("the server sent 100 Continue") }}
		s.do(r.WithContext(httptrace.WithClientTrace(r.Context(), trace))).wantRefusal(t, http.StatusServiceUnavailable, spread)
	})
}
