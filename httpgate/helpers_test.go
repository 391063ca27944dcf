package httpgate_test

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/permitgate/permitgate"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newGate(t *testing.T, capacity int64, opts ...permitgate.Option) *permitgate.Gate {
	t.Helper()
	g, err := permitgate.New(capacity, opts...)
	check(t, err)
	t.Cleanup(g.Close)
	return g
}

// fullGate returns a gate of one unit, and the permit for it.
func fullGate(t *testing.T, opts ...permitgate.Option) (*permitgate.Gate, *permitgate.Permit) {
	t.Helper()
	g := newGate(t, 1, opts...)
	permit, err := g.TryAcquire()
	check(t, err)
	return g, permit
}

// patience bounds a wait on a real server, so that a fault fails and does not hang.
const patience = 20 * time.Second

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(200 * time.Microsecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func untilPending(t *testing.T, g *permitgate.Gate, pending int) {
	t.Helper()
	until(t, "the queue has the expected length", func() bool { return g.Pending() == pending })
}

func untilIdle(t *testing.T, limit interface{ Drain(context.Context) error }) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if limit.Drain(ctx) != nil {
		t.Fatal("a permit has leaked")
	}
}

func wantActive(t *testing.T, g *permitgate.Gate, want int64) {
	t.Helper()
	if got := g.Active(); got != want {
		t.Errorf("%d units are active, want %d", got, want)
	}
}

// A site is a real server on loopback, with a client for it.
type site struct {
	*httptest.Server
	t *testing.T
}

type protocol func(*testing.T, http.Handler) site

func http1(t *testing.T, h http.Handler) site {
	return serve(t, h, (*http.Protocols).SetHTTP1, nil)
}

func http2(t *testing.T, h http.Handler) site {
	return serve(t, h, (*http.Protocols).SetUnencryptedHTTP2, nil)
}

func serve(t *testing.T, h http.Handler, enable func(*http.Protocols, bool), buffers *http.HTTP2Config) site {
	server := httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // some handlers panic on purpose
	server.Config.Protocols, server.Config.HTTP2 = new(http.Protocols), buffers
	enable(server.Config.Protocols, true)
	server.Start()
	transport := server.Client().Transport.(*http.Transport)
	transport.Protocols, transport.ExpectContinueTimeout = server.Config.Protocols, patience
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return site{server, t}
}

func overBothProtocols(t *testing.T, test func(*testing.T, protocol)) {
	t.Run("HTTP1", func(t *testing.T) { test(t, http1) })
	t.Run("HTTP2", func(t *testing.T) { test(t, http2) })
}

// request returns a request, and the function by which its client leaves.
func (s site) request(method, path string, body io.Reader) (*http.Request, context.CancelFunc) {
	ctx, leave := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(leave)
	r, err := http.NewRequestWithContext(ctx, method, s.URL+path, body)
	check(s.t, err)
	return r, leave
}

// A reply is a response read to its end, or the error that prevented that.
type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

func (s site) do(r *http.Request) reply {
	response, err := s.Client().Do(r)
	if err != nil {
		return reply{err: err}
	}
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	return reply{response.StatusCode, response.Header, string(body), err}
}

func (s site) send(r *http.Request) <-chan reply {
	replies := make(chan reply, 1)
	go func() { replies <- s.do(r) }()
	return replies
}

func (s site) startGet(path string) <-chan reply {
	r, _ := s.request(http.MethodGet, path, nil)
	return s.send(r)
}

func (s site) get(path string) reply { return <-s.startGet(path) }

func (r reply) want(t *testing.T, status int, body string) {
	t.Helper()
	if r.err != nil || r.status != status || r.body != body {
		t.Errorf("got %d %.80q, %v; want %d %.80q", r.status, r.body, r.err, status, body)
	}
}

// spread stands for any Retry-After that the default can give.
const spread = "1 to 5"

func (r reply) wantRetryAfter(t *testing.T, want string) {
	t.Helper()
	got := r.header.Get("Retry-After")
	if want == spread && len(got) == 1 && "1" <= got && got <= "5" {
		return
	}
	if got != want {
		t.Errorf("Retry-After is %q, want %q", got, want)
	}
}

// wantRefusal is the whole default response, so nothing else can have got into it.
func (r reply) wantRefusal(t *testing.T, status int, retryAfter string) {
	t.Helper()
	r.want(t, status, http.StatusText(status)+"\n")
	r.wantRetryAfter(t, retryAfter)
	for name := range r.header {
		switch name {
		case "Retry-After", "Content-Length", "Content-Type", "Date", "X-Content-Type-Options":
		default:
			t.Errorf("the refusal has the header %s", name)
		}
	}
}

func answerOK(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") }

var okHandler = http.HandlerFunc(answerOK)

func mustNotRun(t *testing.T) http.Handler {
	return http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the handler ran") })
}

// streamUntilLeft sends "hello" and keeps the response open.
func streamUntilLeft(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, "hello")
	w.(http.Flusher).Flush()
	<-r.Context().Done()
}

// switchToEcho takes over the connection, and echoes until the client half-closes.
func switchToEcho(w http.ResponseWriter, _ *http.Request) {
	conn, buffered, err := w.(http.Hijacker).Hijack()
	if err != nil {
		panic(err)
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	_, _ = io.Copy(conn, buffered)
	_ = conn.Close()
}

// open returns the body of a response that is still under way.
func (s site) open(path string, header ...string) (io.ReadCloser, context.CancelFunc) {
	r, leave := s.request(http.MethodGet, path, nil)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	response, err := s.Client().Do(r)
	check(s.t, err)
	s.t.Cleanup(func() { _ = response.Body.Close() })
	return response.Body, leave
}

func (s site) upgrade() (io.ReadWriteCloser, context.CancelFunc) {
	body, leave := s.open("/", "Connection", "Upgrade", "Upgrade", "echo")
	return body.(io.ReadWriteCloser), leave
}

func wantRead(t *testing.T, r io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(r, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got, err, want)
	}
}

func wantEcho(t *testing.T, conn io.ReadWriter) {
	t.Helper()
	_, err := io.WriteString(conn, "ping")
	check(t, err)
	wantRead(t, conn, "ping")
}

type middleware = func(http.Handler) http.Handler

// unlimited is the control that a limiter is compared with.
func unlimited(next http.Handler) http.Handler { return next }

// raw sends the text on a connection of its own.
func (s site) raw(text string) net.Conn {
	conn, err := net.Dial("tcp", s.Listener.Addr().String())
	check(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	check(s.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, text)
	check(s.t, err)
	return conn
}
