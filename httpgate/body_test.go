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

func (s site) rawPost(rest string) net.Conn {
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	check(s.t, err)
	check(s.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: test\r\n"+rest)
	check(s.t, err)
	return conn
}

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
				(<-replied).wantRefusal(t, http.StatusServiceUnavailable, "1")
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

// If this fails, net/http has learnt to notice, and the docs can promise more.
func TestOverHTTP1AnUnreadBodyHidesThatItsClientLeft(t *testing.T) {
	g, holder := fullGate(t)
	var ran atomic.Bool
	conn := http1(t, httpgate.Limit(g)(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		ran.Store(true)
	}))).rawPost(knownLength)
	untilPending(t, g, 1)
	check(t, conn.Close())
	holder.Release()
	until(t, "the handler has run", ran.Load)
}

func TestOverHTTP1ReadingFirstShowsThatAClientLeft(t *testing.T) {
	g, _ := fullGate(t)
	intake := newGate(t, 2, permitgate.WithQueueCapacity(0))
	s := http1(t, httpgate.Limit(intake)(readFirst(httpgate.Limit(g)(mustNotRun(t)))))
	for _, rest := range []string{knownLength, chunked} {
		conn := s.rawPost(rest)
		untilPending(t, g, 1)
		check(t, conn.Close())
		untilIdle(t, intake)
	}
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
		s.do(r.WithContext(httptrace.WithClientTrace(r.Context(), trace))).wantRefusal(t, http.StatusServiceUnavailable, "1")
	})
}

// Unread bodies use up the flow-control window that a connection's requests
// share, and the first in the queue may be the one whose body is shut out.
func TestOverHTTP2TheGuidesRemediesKeepQueuedBodiesFromStallingOthers(t *testing.T) {
	t.Run("read first", func(t *testing.T) { uploadBehindOthers(t, 64<<10, readFirst, nil) })
	t.Run("buffers", func(t *testing.T) {
		uploadBehindOthers(t, 128<<10, func(h http.Handler) http.Handler { return h }, &http.HTTP2Config{
			MaxConcurrentStreams: 32, MaxReceiveBufferPerStream: 64 << 10, MaxReceiveBufferPerConnection: 3 << 20,
		})
	})
}

func uploadBehindOthers(t *testing.T, size int, outer func(http.Handler) http.Handler, buffers *http.HTTP2Config) {
	const others = 24 // more than fit the default window of 1 MiB
	g, intake := newGate(t, 1), newGate(t, 1+others)
	s := serve(t, httpgate.Limit(intake)(outer(httpgate.Limit(g)(echoBody))), (*http.Protocols).SetUnencryptedHTTP2, buffers)
	s.get("/").want(t, http.StatusOK, "") // opens the one connection
	untilIdle(t, intake)
	holder, err := g.TryAcquire()
	check(t, err)

	body := strings.Repeat("x", size)
	first, upload := s.unfinished(int64(size))
	replies := []<-chan reply{s.send(first)}
	until(t, "the first has arrived", func() bool { return intake.Active() == 1 })
	for range others {
		r, _ := s.request(http.MethodPost, "/", strings.NewReader(body))
		replies = append(replies, s.send(r))
	}
	until(t, "the others are queued", func() bool { return g.Pending() >= others })

	holder.Release()
	_, err = io.WriteString(upload, body)
	check(t, errors.Join(err, upload.Close()))
	for _, queued := range replies {
		(<-queued).want(t, http.StatusOK, body)
	}
}
