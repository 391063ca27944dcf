package httpgate_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"testing"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

var echoBody = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
		body = append(body, " and too much more"...)
	}
	_, _ = w.Write(body)
})

func (s site) post(body string) reply {
	r, _ := s.request(http.MethodPost, "/", strings.NewReader(body))
	return s.do(r)
}

// rawPost sends a POST by hand, with that much of its body.
func (s site) rawPost(declared int, sent string) net.Conn {
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	check(s.t, err)
	_, err = fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s", declared, sent)
	check(s.t, err)
	return conn
}

func TestABodyOfAnySizeReachesTheHandlerWhole(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		limit := httpgate.Middleware(newGate(t, 100))
		s := serve(t, limit(limit(echoBody)))
		for _, size := range []int{0, 1, 64<<10 - 1, 64 << 10, 64<<10 + 1} {
			body := strings.Repeat("0123456789", size/10+1)[:size]
			s.post(body).want(t, http.StatusOK, body)
		}
	})
}

func TestAnErrorMetWhileReadingAheadReachesTheHandler(t *testing.T) {
	s := http1(t, http.MaxBytesHandler(httpgate.Middleware(newGate(t, 1))(echoBody), 3))
	s.post("abcdef").want(t, http.StatusOK, "abc and too much more")
}

func TestABodyThatAnOuterHandlerLengthenedIsNotCut(t *testing.T) {
	limited := httpgate.Middleware(newGate(t, 1))(echoBody)
	s := http1(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Body = io.NopCloser(io.MultiReader(r.Body, strings.NewReader(" unpacked")))
		limited.ServeHTTP(w, r)
	}))
	s.post("abc").want(t, http.StatusOK, "abc unpacked")
}

func TestTheHandlerNeverRunsForAClientThatLeftHalfwayThroughItsBody(t *testing.T) {
	g, refusals := newGate(t, 1), make(chan error, 1)
	record := httpgate.WithRefusal(func(_ http.ResponseWriter, _ *http.Request, err error) { refusals <- err })
	check(t, http1(t, httpgate.Middleware(g, record)(mustNotRun(t))).rawPost(10, "half").Close())
	until(t, "the request is refused", func() bool { return len(refusals) == 1 })
	wantActive(t, g, 0)
}

// This is the documented limit. If it fails, net/http has learnt to notice and
// the read-ahead can go.
func TestOverHTTP1ABodyThatIsNotReadAheadHidesThatItsClientLeft(t *testing.T) {
	g, holder := fullGate(t)
	ran := make(chan error, 1)
	s := http1(t, httpgate.Middleware(g, httpgate.WithReadAhead(3))(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		unnoticed := r.Context().Err()
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		ran <- unnoticed
	})))
	conn := s.rawPost(4, "abcd")
	untilPending(t, g, 1)
	check(t, conn.Close())
	holder.Release()
	until(t, "the handler has run, and noticed after reading", func() bool { return len(ran) == 1 })
	check(t, <-ran)
}

func TestOverHTTP2EvenAStreamingClientIsSeenToLeave(t *testing.T) {
	g, _ := fullGate(t)
	s := http2(t, httpgate.Middleware(g)(mustNotRun(t)))
	r, leave := s.request(http.MethodPost, "/", io.MultiReader(strings.NewReader(strings.Repeat("x", 100<<10))))
	replies := s.send(r)
	untilPending(t, g, 1)
	leave()
	<-replies
	untilPending(t, g, 0)
}

func TestAStreamThatWaitsForTheResponseIsNotReadAhead(t *testing.T) {
	s := http1(t, httpgate.Middleware(newGate(t, 1))(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		if err := errors.Join(control.EnableFullDuplex(), control.Flush()); err != nil {
			t.Error(err)
		}
		echoBody(w, r)
	})))
	body, upload := io.Pipe()
	r, _ := s.request(http.MethodPost, "/", body)
	response, err := s.Client().Do(r)
	check(t, err)
	_, err = io.WriteString(upload, "late")
	check(t, errors.Join(err, upload.Close()))
	wantRead(t, response.Body, "late")
	check(t, response.Body.Close())
}

func TestARefusedRequestIsNotInvitedToSendItsBody(t *testing.T) {
	g, _ := fullGate(t, permitgate.WithQueueCapacity(0))
	s := http1(t, httpgate.Middleware(g)(mustNotRun(t)))
	r, _ := s.request(http.MethodPost, "/", strings.NewReader("body"))
	r.Header.Set("Expect", "100-continue")
	trace := &httptrace.ClientTrace{Got100Continue: func() { t.Error("the server sent 100 Continue") }}
	s.do(r.WithContext(httptrace.WithClientTrace(r.Context(), trace))).wantRefusal(t, http.StatusServiceUnavailable, "1")
}

// Unread bodies use up the flow-control window that a connection's requests
// share, and the first in the queue may be the one whose body is shut out.
func TestOverHTTP2QueuedBodiesDoNotStallTheAdmittedRequest(t *testing.T) {
	t.Run("read ahead", func(t *testing.T) { uploadBehindOthers(t, 64<<10, nil) })
	t.Run("too large, with the buffers that the guide gives", func(t *testing.T) {
		uploadBehindOthers(t, 128<<10, &http.HTTP2Config{
			MaxConcurrentStreams: 32, MaxReceiveBufferPerStream: 64 << 10, MaxReceiveBufferPerConnection: 3 << 20,
		})
	})
}

func uploadBehindOthers(t *testing.T, size int, buffers *http.HTTP2Config) {
	const others = 24 // more than fit the default window of 1 MiB
	g, holder := fullGate(t)
	arrived := make(chan struct{}, 2+others)
	s := serve(t, httpgate.Middleware(g, httpgate.WithExempt(func(r *http.Request) bool {
		arrived <- struct{}{}
		return r.Method == http.MethodGet
	}))(echoBody), (*http.Protocols).SetUnencryptedHTTP2, buffers)
	s.get("/").want(t, http.StatusOK, "") // opens the one connection

	body := strings.Repeat("x", size)
	late, upload := io.Pipe()
	first, _ := s.request(http.MethodPost, "/", late)
	first.ContentLength = int64(size)
	replies := []<-chan reply{s.send(first)}
	until(t, "the first has arrived", func() bool { return len(arrived) == 2 })
	for range others {
		r, _ := s.request(http.MethodPost, "/", strings.NewReader(body))
		replies = append(replies, s.send(r))
	}
	until(t, "the others are queued", func() bool { return g.Pending() >= others })

	holder.Release()
	_, err := io.WriteString(upload, body)
	check(t, errors.Join(err, upload.Close()))
	for _, queued := range replies {
		(<-queued).want(t, http.StatusOK, body)
	}
}
