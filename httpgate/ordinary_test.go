package httpgate_test

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/permitgate/permitgate"
	"github.com/permitgate/permitgate/httpgate"
)

// An ordinary exchange is one that a limiter with room must leave as it is.
type ordinary struct {
	method     string // POST if there is a body, and otherwise GET
	body       string
	prepare    func(*http.Request)
	outer      middleware
	handler    http.HandlerFunc
	cannotWait bool // over HTTP/2, so it is refused if it has to
}

func inChunks(r *http.Request) { r.ContentLength = -1 }

func reportTrailers(w http.ResponseWriter, r *http.Request) {
	fmt.Fprint(w, r.Trailer)
	checksum(w, r)
	fmt.Fprint(w, r.Trailer)
}

func readAtMost(limit int64, read func(io.Reader) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := read(http.MaxBytesReader(w, r.Body, limit)); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}
}

func readAll(r io.Reader) error { _, err := io.ReadAll(r); return err }
func decode(r io.Reader) error  { return json.NewDecoder(r).Decode(new(string)) }

func readIntoSpareBuffer(r io.Reader) error {
	_, err := io.ReadFull(r, make([]byte, len(mediumBody), 1<<16))
	return err
}

var mediumBody = `"` + strings.Repeat("x", 20_000) + `"`

var ordinaryExchanges = map[string]ordinary{
	"a GET":      {handler: answerOK},
	"a HEAD":     {method: http.MethodHead, handler: answerOK},
	"silence":    {handler: func(http.ResponseWriter, *http.Request) {}},
	"no content": {handler: answering(http.StatusNoContent)},
	"a stream":   {handler: rows(true, func(context.Context) {})},
	"a range": {
		prepare: func(r *http.Request) { r.Header.Set("Range", "bytes=100-9999") },
		handler: func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "a.txt", time.Time{}, strings.NewReader(mediumBody))
		},
	},
	"early hints": {handler: func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Link", "</a.css>; rel=preload")
		w.WriteHeader(http.StatusEarlyHints)
		answerOK(w, r)
	}},
	"response trailers": {handler: func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", "Sum")
		answerOK(w, r)
		w.Header().Set("Sum", "42")
	}},
	"undeclared response trailers": {handler: func(w http.ResponseWriter, r *http.Request) {
		rows(true, func(context.Context) {})(w, r)
		w.Header().Set(http.TrailerPrefix+"Sum", "42")
	}},
	"an abort": {handler: rows(true, func(context.Context) { panic(http.ErrAbortHandler) })},

	"a small upload":   {body: "small", handler: checksum},
	"a chunked upload": {body: mediumBody, prepare: inChunks, handler: checksum},
	"a large upload":   {body: strings.Repeat(mediumBody, 20), prepare: inChunks, handler: checksum},
	"100 Continue":     {body: "small", prepare: func(r *http.Request) { r.Header.Set("Expect", "100-continue") }, handler: checksum},
	"request trailers": {body: "small", handler: reportTrailers, prepare: func(r *http.Request) {
		r.ContentLength, r.Trailer = -1, http.Header{"Sum": {"42"}}
	}},
	"full duplex": {body: mediumBody, prepare: inChunks, handler: func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		fmt.Fprint(w, control.EnableFullDuplex(), control.Flush())
		checksum(w, r)
	}},
	"a hijack": {body: "small", handler: func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n%s", body)
			_ = conn.Close()
		}
	}},
	"a read after Close": {body: "small", handler: func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Body.Close(), readAll(r.Body) != nil)
	}},

	"an early error":       {body: "small", handler: http.NotFound},
	"an error midway":      {body: "?" + mediumBody, handler: readAtMost(1<<20, decode)},
	"within the limit":     {body: mediumBody, handler: readAtMost(int64(len(mediumBody)), readAll)},
	"a byte over":          {body: mediumBody, handler: readAtMost(int64(len(mediumBody))-1, readAll)},
	"far over the limit":   {body: mediumBody, handler: readAtMost(10, readAll)},
	"JSON over the limit":  {body: mediumBody, prepare: inChunks, handler: readAtMost(1024, decode)},
	"only a part is read":  {body: mediumBody, handler: readAtMost(1<<20, func(r io.Reader) error { return readAll(io.LimitReader(r, 10)) })},
	"read by its length":   {body: mediumBody, handler: readAtMost(1<<20, readIntoSpareBuffer)},
	"MaxBytesHandler":      {body: mediumBody, handler: http.MaxBytesHandler(checksum, 4096).ServeHTTP},
	"over an outer limit":  {body: mediumBody, outer: func(h http.Handler) http.Handler { return http.MaxBytesHandler(h, 100) }, handler: checksum, cannotWait: true},
	"under an outer limit": {body: mediumBody, outer: maxBytes, handler: func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "%T", r.Body) }},
}

// transcript is all that a client can see of the exchange.
func (o ordinary) transcript(s site) string {
	r, _ := s.request(o.method, "/", strings.NewReader(o.body))
	if o.body != "" {
		r.Method = http.MethodPost
	}
	if o.prepare != nil {
		o.prepare(r)
	}
	informed := make(chan int, 4)
	response, err := s.Client().Do(r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(code int, _ textproto.MIMEHeader) error { informed <- code; return nil },
	})))
	check(s.t, err)
	body, err := io.ReadAll(response.Body)
	_ = response.Body.Close()
	response.Header.Del("Date")
	return fmt.Sprintf("%d of 1xx, %s %v, close %v, %.100q (%d, %x) %v, trailers %v",
		len(informed), response.Status, response.Header, response.Close, body, len(body), crc32.ChecksumIEEE(body), err, response.Trailer)
}

const shortWait = "one with a short wait"

// idleLimiters take every path through the package that admits a request.
var idleLimiters = map[string]func(*testing.T) permitgate.Limiter{
	"a gate":           func(t *testing.T) permitgate.Limiter { return newGate(t, 1) },
	"one that learns":  func(*testing.T) permitgate.Limiter { return newPupil() },
	"one that cancels": func(*testing.T) permitgate.Limiter { return newLandlord() },
	shortWait: func(*testing.T) permitgate.Limiter {
		return limiterFunc(func(ctx context.Context, _ permitgate.Request) (permitgate.Grant, error) {
			select {
			case <-ctx.Done():
			case <-time.After(3 * time.Millisecond): // The result must be the same however much was read ahead.
			}
			return permitgate.Grant{}, ctx.Err()
		})
	},
}

func TestAnIdleLimiterChangesNoOrdinaryExchange(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve protocol) {
		for name, o := range ordinaryExchanges {
			t.Run(name, func(t *testing.T) {
				t.Parallel() // A server that closes a connection lingers for half a second.
				if o.outer == nil {
					o.outer = unlimited
				}
				want := o.transcript(serve(t, o.outer(o.handler)))
				for kind, newLimiter := range idleLimiters {
					if o.cannotWait && kind == shortWait {
						continue
					}
					if got := o.transcript(serve(t, o.outer(httpgate.Limit(newLimiter(t))(o.handler))).limitedBy(newLimiter(t))); got != want {
						t.Errorf("behind %s:\n got %s\nwant %s", kind, got, want)
					}
				}
			})
		}
	})
}

// Go's client sends no such trailers, and its HTTP/2 server drops them.
func TestUndeclaredRequestTrailersReachTheHandler(t *testing.T) {
	send := func(h http.Handler) string {
		got, _ := readResponse(t, http1(t, h).rawPost("Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\nSum: 42\r\n\r\n"))
		return got.body
	}
	handler := http.HandlerFunc(reportTrailers)
	want := send(handler)
	if !strings.Contains(want, "Sum:[42]") {
		t.Fatalf("with no limiter, the handler saw %s", want)
	}
	for kind, newLimiter := range idleLimiters {
		if got := send(httpgate.Limit(newLimiter(t))(httpgate.Limit(newLimiter(t))(handler))); got != want {
			t.Errorf("behind %s the handler saw %s, want %s", kind, got, want)
		}
	}
}
