package httpgate_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/permitgate/permitgate"
)

// A pupil admits everything, learns, and keeps what it is asked and told.
type pupil struct {
	requests chan permitgate.Request
	results  chan error
}

func newPupil() pupil { return pupil{make(chan permitgate.Request, 16), make(chan error, 16)} }

func (pupil) Learns() bool { return true }

func (p pupil) Enter(_ context.Context, r permitgate.Request) (permitgate.Grant, error) {
	p.requests <- r
	return permitgate.Grant{Owner: permitgate.OwnerFunc(func(result error) { p.results <- result })}, nil
}

func (p pupil) wantResult(t *testing.T, want error) {
	t.Helper()
	until(t, "the limiter has a result", func() bool { return len(p.results) > 0 })
	if got := <-p.results; !errors.Is(got, want) || len(p.results) > 0 {
		t.Errorf("the limiter was told %v and %d more, want only %v", got, len(p.results), want)
	}
}

// A landlord admits one request, under a context that ends at Finish or by evict.
type landlord struct {
	evict    context.CancelCauseFunc
	admitted chan struct{}
	finished atomic.Int64
}

type leaseKey struct{}

var errEvicted = errors.New("evicted")

func newLandlord() *landlord { return &landlord{admitted: make(chan struct{})} }

func (l *landlord) Enter(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
	ctx, l.evict = context.WithCancelCause(context.WithValue(ctx, leaseKey{}, "lease"))
	close(l.admitted)
	return permitgate.Grant{Context: ctx, Owner: permitgate.OwnerFunc(func(error) {
		l.finished.Add(1)
		l.evict(nil)
	})}, nil
}

func (l *landlord) cancel() {
	<-l.admitted
	l.evict(errEvicted)
}

func (l *landlord) wantFinished(t *testing.T, want int64) {
	t.Helper()
	synctest.Wait()
	if got := l.finished.Load(); got != want {
		t.Errorf("the grant was finished %d times, want %d", got, want)
	}
}

type limiterFunc func(context.Context, permitgate.Request) (permitgate.Grant, error)

func (f limiterFunc) Enter(ctx context.Context, r permitgate.Request) (permitgate.Grant, error) {
	return f(ctx, r)
}

func refusing(err error) permitgate.Limiter {
	return limiterFunc(func(context.Context, permitgate.Request) (permitgate.Grant, error) { return permitgate.Grant{}, err })
}

// A pipeListener lets a real server and client run on a synctest bubble's clock.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
	dials  atomic.Int64
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }
func (l *pipeListener) Close() error   { l.once.Do(func() { close(l.closed) }); return nil }

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) dial() net.Conn {
	l.dials.Add(1)
	client, server := net.Pipe()
	l.conns <- server
	return client
}

// inMemory starts the server, which speaks HTTP/1 unless it says otherwise.
func inMemory(t *testing.T, config *http.Server) (site, *pipeListener) {
	listener := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	server := &httptest.Server{Listener: listener, Config: config}
	server.Start()
	transport := server.Client().Transport.(*http.Transport)
	transport.Protocols = config.Protocols
	transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return listener.dial(), nil }
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return site{server, t}, listener
}

// inBubbles runs the test over each protocol, with a function that starts a server.
func inBubbles(t *testing.T, test func(*testing.T, func(*http.Server) site)) {
	for name, enable := range map[string]func(*http.Protocols, bool){
		"HTTP1": (*http.Protocols).SetHTTP1, "HTTP2": (*http.Protocols).SetUnencryptedHTTP2,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, func(config *http.Server) site {
					config.Protocols = new(http.Protocols)
					enable(config.Protocols, true)
					s, _ := inMemory(t, config)
					return s
				})
			})
		})
	}
}

func answering(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
}
