package httpgate_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/adaptive"
	"github.com/permitgate/permitgate/httpgate"
)

var checksum = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, r.Body)
	fmt.Fprint(w, sum.Sum32(), err)
})

// upload starts that many POSTs on the site's one HTTP/2 connection. The function
// that it returns counts the answers with the right checksum, and the refusals.
func (s site) upload(count, size int) func() (served, refused int) {
	body := make([]byte, size)
	_, _ = rand.Read(body)
	var replies []<-chan reply
	for range count {
		r, _ := s.request(http.MethodPost, "/", bytes.NewReader(body))
		replies = append(replies, s.send(r))
	}
	return func() (served, refused int) {
		for _, replied := range replies {
			if got := <-replied; got.status == http.StatusServiceUnavailable {
				refused++
			} else {
				got.want(s.t, http.StatusOK, fmt.Sprint(crc32.ChecksumIEEE(body), nil))
				served++
			}
		}
		return served, refused
	}
}

func oneConnection(s site) site {
	s.Client().Transport.(*http.Transport).MaxConnsPerHost = 1
	return s
}

func TestUploadsOnOneHTTP2ConnectionAreAllServed(t *testing.T) {
	tuned, err := adaptive.New()
	check(t, err)
	for name, test := range map[string]struct {
		handler http.Handler
		count   int
	}{
		"no limiter":  {checksum, 10},
		"a gate":      {httpgate.Limit(newGate(t, 4))(checksum), 10},
		"self-tuning": {httpgate.Limit(tuned)(checksum), 40},
		"two gates":   {httpgate.Limit(newGate(t, 4))(httpgate.Limit(newGate(t, 1))(checksum)), 10},
		"a proxy":     {proxyTo(t, http1(t, checksum), newGate(t, 2)), 10},
	} {
		t.Run(name, func(t *testing.T) {
			// A self-tuning limit may refuse some, by the timing of the machine.
			if _, refused := oneConnection(http2(t, test.handler)).upload(test.count, 1<<20)(); refused > 0 && name != "self-tuning" {
				t.Errorf("%d were refused", refused)
			}
		})
	}
}

// The first in the queue is the one whose body comes last, when the others could have filled the window.
func TestQueuedHTTP2BodiesDoNotStallAnAdmittedOne(t *testing.T) {
	limit := func(opts ...httpgate.Option) func(*testing.T, *permitgate.Gate) http.Handler {
		return func(_ *testing.T, g *permitgate.Gate) http.Handler { return httpgate.Limit(g, opts...)(checksum) }
	}
	sendOn := func(t *testing.T, g *permitgate.Gate) http.Handler {
		backend := http1(t, checksum).limitedBy(g)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			outgoing, _ := backend.request(http.MethodPost, "/", r.Body)
			fmt.Fprint(w, backend.do(outgoing).body)
		})
	}
	for name, test := range map[string]struct {
		handler func(*testing.T, *permitgate.Gate) http.Handler
		buffers *http.HTTP2Config
	}{
		"read ahead":           {handler: limit()},
		"in a proxy":           {handler: func(t *testing.T, g *permitgate.Gate) http.Handler { return proxyTo(t, http1(t, checksum), g) }},
		"sent on by a handler": {handler: sendOn},
		"sent on through a MaxBytesReader": {handler: func(t *testing.T, g *permitgate.Gate) http.Handler {
			return http.MaxBytesHandler(sendOn(t, g), 4<<20)
		}},
		"room for every stream": {limit(httpgate.WithMaxQueuedBytes(0)), &http.HTTP2Config{
			MaxConcurrentStreams: 32, MaxReceiveBufferPerStream: 64 << 10, MaxReceiveBufferPerConnection: 3 << 20,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			g, holder := fullGate(t)
			s := oneConnection(serve(t, test.handler(t, g), (*http.Protocols).SetUnencryptedHTTP2, test.buffers))
			first, body := s.unfinished(-1)
			replied := s.send(first)
			untilPending(t, g, 1)
			others := s.upload(24, 128<<10)
			untilPending(t, g, 25)
			holder.Release()
			_, err := body.Write(make([]byte, 2<<20))
			check(t, errors.Join(err, body.Close()))
			(<-replied).want(t, http.StatusOK, fmt.Sprint(crc32.ChecksumIEEE(make([]byte, 2<<20)), nil))
			if _, refused := others(); refused > 0 {
				t.Errorf("%d were refused", refused)
			}
		})
	}
}

func TestQueuedBodiesStayWithinTheirMemoryAndGiveItBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t, 1)
		var unread atomic.Bool
		server := &http.Server{Protocols: new(http.Protocols)}
		server.Protocols.SetUnencryptedHTTP2(true)
		server.Handler = httpgate.Limit(g, httpgate.WithMaxQueuedBytes(3<<16))(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if unread.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			checksum(w, r)
		}))
		s, _ := inMemory(t, server)
		for _, ending := range []string{"read", "unread", "reset", "read"} {
			holder, err := g.TryAcquire()
			check(t, err)
			var uploads []func() (int, int)
			for _, size := range []int{1 << 16, 1 << 16, 1 << 20, 1 << 16, 1 << 16, 1 << 10} {
				uploads = append(uploads, s.upload(1, size))
				time.Sleep(time.Second)
			}
			if got := g.Pending(); got != 4 {
				t.Errorf("before %q, %d wait; want three that fill the memory and the small one", ending, got)
			}
			if unread.Store(ending == "unread"); ending == "reset" {
				check(t, g.Reset())
			}
			holder.Release()
			served := 0
			for _, await := range uploads {
				n, _ := await()
				served += n
			}
			if ending == "read" && served != 4 {
				t.Errorf("%d were served, want 4", served)
			}
			synctest.Wait()
		}
	})
}

func maxBytes(next http.Handler) http.Handler { return http.MaxBytesHandler(next, 1<<20) }

func TestASmallHTTP1PostWhoseClientHasLeftTheQueueDoesNotRun(t *testing.T) {
	largest := fmt.Sprintf("Content-Length: %d\r\n\r\n%s", 64<<10, strings.Repeat("x", 64<<10))
	for name, test := range map[string]struct {
		rest  string
		outer middleware
	}{
		"a known length":    {knownLength, unlimited},
		"chunked":           {chunked, unlimited},
		"64 KiB":            {largest, unlimited},
		"behind a timeout":  {chunked, timingOut},
		"behind a wrapper":  {knownLength, maxBytes},
		"behind a limiter":  {chunked, httpgate.Limit(newGate(t, 5))},
		"half of it is out": {"Content-Length: 4\r\n\r\nhi", unlimited},
	} {
		t.Run(name, func(t *testing.T) {
			var ran atomic.Int64
			count := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { ran.Add(1) })
			http1(t, test.outer(count)).rawPost(test.rest)
			until(t, "the control has run", func() bool { return ran.Swap(0) == 1 })

			g, holder := fullGate(t)
			s := http1(t, test.outer(httpgate.Limit(g, httpgate.WithMaxWait(0))(count)))
			defer g.Close() // or a failure would hang the server's Close
			var conns [5]net.Conn
			for i := range conns {
				conns[i] = s.rawPost(test.rest)
			}
			untilPending(t, g, len(conns))
			for _, conn := range conns {
				check(t, conn.Close())
			}
			untilPending(t, g, 0)
			holder.Release()
			if s.Close(); ran.Load() != 0 {
				t.Errorf("%d ran", ran.Load())
			}
		})
	}
}

func TestAProxyDoesNotPassOnASmallPostWhoseClientHasLeftTheQueue(t *testing.T) {
	for name, rest := range map[string]string{"a known length": knownLength, "chunked": chunked} {
		t.Run(name, func(t *testing.T) {
			g, holder := fullGate(t)
			backend := http1(t, echoBody)
			proxy := proxyTo(t, backend, nil)
			proxy.Transport = httpgate.LimitTransport(g, proxy.Transport, httpgate.WithMaxWait(0))
			s := http1(t, proxy)
			defer g.Close() // or a failure would hang the server's Close
			leaves, stays := s.rawPost(rest), s.rawPost(rest)
			untilPending(t, g, 2)
			check(t, leaves.Close())
			untilPending(t, g, 1)
			holder.Release()
			got, _ := readResponse(t, stays)
			got.want(t, http.StatusOK, "hi")
		})
	}
}

// postInMemory serves an HTTP/2 upload with no connection, and returns its future status.
func postInMemory(h http.Handler, size int) <-chan int {
	status := make(chan int, 1)
	go func() {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(make([]byte, size)))
		r.ProtoMajor = 2
		h.ServeHTTP(w, r)
		status <- w.Code
	}()
	time.Sleep(100 * time.Millisecond) // It is now waiting, running or refused.
	return status
}

// A decoder stops at the end of its value, and so never reads the body's EOF.
func TestWhatAHandlerHasReadNoLongerTakesTheMemoryOfWaitingBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 600 << 10
		g, holder := fullGate(t)
		limited := httpgate.Limit(g, httpgate.WithMaxQueuedBytes(1<<20))(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.CopyN(io.Discard, r.Body, size)
			time.Sleep(time.Second)
		}))
		first := postInMemory(limited, size)
		holder.Release()
		if second, first := <-postInMemory(limited, size), <-first; first != http.StatusOK || second != http.StatusOK {
			t.Errorf("got %d and %d", first, second)
		}
	})
}

func TestLargeWaitingBodiesLeaveMemoryForSmallOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, holder := fullGate(t)
		limited := httpgate.Limit(g, httpgate.WithMaxQueuedBytes(1<<20))(checksum)
		for size := 1 << 20; size > 64<<10; size -= 32 << 10 {
			postInMemory(limited, size)
		}
		small := postInMemory(limited, 64<<10)
		holder.Release()
		if got := <-small; got != http.StatusOK {
			t.Errorf("got %d", got)
		}
		synctest.Wait()
	})
}

// queuedPost sends the start of a POST to a server in a bubble, and returns once it has waited for a while.
func queuedPost(t *testing.T, server *http.Server, rest string) net.Conn {
	_, listener := inMemory(t, server)
	conn := listener.dial()
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(time.Hour)))
	go fmt.Fprintf(conn, "POST / HTTP/1.1\r\nHost: test\r\n%s", rest)
	time.Sleep(100 * time.Millisecond)
	return conn
}

func readResponse(t *testing.T, conn net.Conn) (got reply, closes bool) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	check(t, err)
	body, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(body), errors.Join(err, response.Body.Close())}, response.Close
}

const halfSent = "Content-Length: 4\r\n\r\nhi"

func TestASlowBodyDelaysNobodysAdmission(t *testing.T) {
	for name, test := range map[string]struct {
		outer  middleware
		holds  time.Duration
		status int
	}{
		"plain":            {unlimited, 0, http.StatusOK},
		"behind a timeout": {timingOut, 0, 0},
		"behind a wrapper": {maxBytes, time.Second, http.StatusServiceUnavailable},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, holder := fullGate(t)
				conn := queuedPost(t, &http.Server{Handler: test.outer(httpgate.Limit(g)(okHandler))}, halfSent)
				holder.Release()
				start := time.Now()
				untilIdle(t, g)
				wantElapsed(t, start, test.holds)
				if test.status == 0 { // The server awaits the body, as with no limiter.
					fmt.Fprint(conn, "!!")
				}
				if got, closes := readResponse(t, conn); test.status != 0 && (got.status != test.status || !closes) {
					t.Errorf("got %d, and the connection closes: %v", got.status, closes)
				}
				time.Sleep(time.Second) // The server lingers.
			})
		})
	}
}

func TestABodyThatEndsAfterItsAdmissionArrivesWholeAndKeepsItsConnection(t *testing.T) {
	for _, outer := range []middleware{unlimited, maxBytes, timingOut} {
		synctest.Test(t, func(t *testing.T) {
			g, holder := fullGate(t)
			conn := queuedPost(t, &http.Server{Handler: outer(httpgate.Limit(g)(echoBody))}, halfSent)
			holder.Release()
			for _, rest := range []string{"!", "?"} {
				time.Sleep(900 * time.Millisecond)
				fmt.Fprint(conn, rest)
			}
			got, _ := readResponse(t, conn)
			got.want(t, http.StatusOK, "hi!?")
			fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: test\r\n"+knownLength)
			got, _ = readResponse(t, conn)
			got.want(t, http.StatusOK, "hi")
		})
	}
}

func TestAHandlerThatReturnsBeforeTheEndOfItsBodyAnswersAsWithNoLimiter(t *testing.T) {
	closing := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Connection", "close")
		answerOK(w, r)
	})
	const restComesAfter = 500 * time.Millisecond
	for name, test := range map[string]struct {
		handler http.Handler
		header  string
		closes  bool
		takes   time.Duration
	}{
		"both keep the connection": {handler: okHandler, takes: restComesAfter},
		"the handler closes it":    {handler: closing, closes: true},
		"the client closes it":     {handler: okHandler, header: "Connection: close\r\n", closes: true},
	} {
		for _, limited := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, limited %v", name, limited), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					g, holder := fullGate(t)
					handler := httpgate.Limit(g)(test.handler)
					if !limited {
						handler = test.handler
					}
					conn := queuedPost(t, &http.Server{Handler: handler}, test.header+halfSent)
					holder.Release()
					start := time.Now()
					time.AfterFunc(restComesAfter, func() { fmt.Fprint(conn, "!!") })
					got, closes := readResponse(t, conn)
					got.want(t, http.StatusOK, "ok")
					wantElapsed(t, start, test.takes)
					if closes != test.closes {
						t.Errorf("the connection closes: %v", closes)
					}
					time.Sleep(2 * time.Second) // The server lingers.
				})
			})
		}
	}
}

func TestARefusalAfterAWaitKeepsItsConnectionOnlyIfItsBodyIsIn(t *testing.T) {
	for rest, wantClose := range map[string]bool{knownLength: false, chunked: false, halfSent: true} {
		synctest.Test(t, func(t *testing.T) {
			g, _ := fullGate(t, permitgate.WithMaxWait(time.Second))
			got, closes := readResponse(t, queuedPost(t, &http.Server{Handler: httpgate.Limit(g)(mustNotRun(t))}, rest))
			if got.status != http.StatusServiceUnavailable || closes != wantClose {
				t.Errorf("%q: got %d, and the connection closes: %v", rest, got.status, closes)
			}
			time.Sleep(time.Second) // The server lingers.
		})
	}
}

func TestAQueuedRequestIsInvitedToSendItsBodyOnlyWhenItsClientWouldAnyway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, _ := fullGate(t)
		start := time.Now()
		conn := queuedPost(t, &http.Server{Handler: httpgate.Limit(g)(mustNotRun(t))}, "Expect: 100-continue\r\nContent-Length: 2\r\n\r\n")
		wantRead(t, conn, "HTTP/1.1 100 Continue\r\n\r\n")
		wantElapsed(t, start, time.Second)
		check(t, conn.Close())
		if time.Sleep(time.Second); g.Pending() != 0 {
			t.Error("the request outstays its client")
		}
	})
}

// net/http lifts the read deadline at the end of a body. If it stayed, it would end the context.
func TestAHandlersReadDeadlineEndsWithABodyThatWasReadAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, holder := fullGate(t)
		conn := queuedPost(t, &http.Server{Handler: httpgate.Limit(g)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Second))
			echoBody(w, r)
			time.Sleep(time.Minute)
			fmt.Fprint(w, r.Context().Err())
		}))}, knownLength)
		holder.Release()
		got, _ := readResponse(t, conn)
		got.want(t, http.StatusOK, "hi<nil>")
	})
}

func TestAHijackerFindsTheBodyThatWasReadAheadAndWhatComesLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, holder := fullGate(t)
		conn := queuedPost(t, &http.Server{Handler: httpgate.Limit(g)(http.HandlerFunc(switchToEcho))}, halfSent)
		holder.Release()
		wantRead(t, conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nhi")
		wantEcho(t, conn)
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestOnlyTheBodyOfAWaitingRequestIsReadAndAPanicThereIsTheHandlersError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for wait, want := range map[time.Duration]string{0: "0 reads", time.Second: "1 reads, httpgate: reading the request's body panicked: bug"} {
			var reads atomic.Int64
			l := limiterFunc(func(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
				ctx.Done() // as a limiter that derives a context does
				time.Sleep(wait)
				return permitgate.Grant{}, nil
			})
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", readerFunc(func([]byte) (int, error) { reads.Add(1); panic("bug") }))
			r.ContentLength = 1
			httpgate.Limit(l)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				time.Sleep(time.Second)
				if fmt.Fprint(w, reads.Load(), " reads"); wait > 0 {
					_, err := io.ReadAll(r.Body)
					fmt.Fprint(w, ", ", err)
				}
			})).ServeHTTP(w, r)
			if got := w.Body.String(); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	})
}

// Its wrapper reads no further, so the rest of it would fill the connection's window.
func TestAQueuedHTTP2BodyWhoseWrapperFailsIsRefused(t *testing.T) {
	corrupt := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Body = io.NopCloser(iotest.ErrReader(errors.New("corrupt")))
			next.ServeHTTP(w, r)
		})
	}
	for want, outer := range map[int]middleware{http.StatusRequestEntityTooLarge: maxBytes, http.StatusServiceUnavailable: corrupt} {
		g, _ := fullGate(t)
		s := http2(t, outer(httpgate.Limit(g)(mustNotRun(t))))
		r, _ := s.request(http.MethodPost, "/", bytes.NewReader(make([]byte, 4<<20)))
		s.do(r).want(t, want, http.StatusText(want)+"\n")
	}
}

// A countedBody knows how many of its reads are under way.
type countedBody struct {
	io.ReadCloser
	reading atomic.Int64
}

func (b *countedBody) Read(p []byte) (int, error) {
	b.reading.Add(1)
	defer b.reading.Add(-1)
	return b.ReadCloser.Read(p)
}

func TestNoReadOutlastsItsRequest(t *testing.T) {
	for _, outer := range []middleware{unlimited, timingOut} {
		inBubbles(t, func(t *testing.T, serve func(*http.Server) site) {
			g, _ := fullGate(t, permitgate.WithMaxWait(time.Second))
			limited := httpgate.Limit(g)(mustNotRun(t))
			s := serve(&http.Server{ReadTimeout: 5 * time.Second, Handler: outer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, copied := &countedBody{ReadCloser: r.Body}, r.WithContext(r.Context())
				copied.Body = body
				if limited.ServeHTTP(w, copied); body.reading.Load() != 0 {
					t.Error("a read is still under way")
				}
			}))})
			if got := <-s.stalledPost(); got.status != http.StatusServiceUnavailable {
				t.Errorf("got %d, %v", got.status, got.err)
			}
			time.Sleep(time.Second) // The server lingers.
		})
	}
}
