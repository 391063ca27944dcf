package httpgate

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/felixge/httpsnoop"
)

// An answer is what a handler did with its ResponseWriter.
type answer struct {
	due time.Time // zero if it cannot be late

	status   int // 0 until the header is final
	late     bool
	hijacked bool
}

// newAnswer makes it due just short of the server's WriteTimeout, whose clock started
// a little earlier. HTTP/1 then drops the answer in silence, and HTTP/2 as if the
// client had left.
func newAnswer(h *hold) *answer {
	if server := serverOf(h); server != nil && server.WriteTimeout > 0 {
		return &answer{due: time.Now().Add(server.WriteTimeout - server.WriteTimeout/20 - h.waited)}
	}
	return new(answer)
}

func (a *answer) begin(status int) {
	if informational := status < http.StatusOK && status != http.StatusSwitchingProtocols; a.status == 0 && !informational {
		a.status, a.late = status, !a.due.IsZero() && time.Now().After(a.due)
	}
}

// watch returns a writer that can do all that w can, and fills in the answer.
func (a *answer) watch(w http.ResponseWriter) http.ResponseWriter {
	if !isHijacker(w) && isHijacker(innermost(w)) {
		w = unwrapping{w}
	}
	return httpsnoop.Wrap(w, httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(status int) { a.begin(status); next(status) }
		},
		Write: func(next httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(p []byte) (int, error) { a.begin(http.StatusOK); return next(p) }
		},
		ReadFrom: func(next httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(r io.Reader) (int64, error) {
				n, err := next(r)
				if n > 0 { // the server sends no header for an empty reader
					a.begin(http.StatusOK)
				}
				return n, err
			}
		},
		Flush: func(next httpsnoop.FlushFunc) httpsnoop.FlushFunc {
			return func() { a.begin(http.StatusOK); next() }
		},
		Hijack: func(next httpsnoop.HijackFunc) httpsnoop.HijackFunc {
			return func() (net.Conn, *bufio.ReadWriter, error) {
				conn, buffered, err := next()
				a.hijacked = a.hijacked || err == nil
				return conn, buffered, err
			}
		},
	})
}

func isHijacker(w http.ResponseWriter) bool {
	_, ok := w.(http.Hijacker)
	return ok
}

// innermost unwraps w as far as an http.ResponseController would.
func innermost(w http.ResponseWriter) http.ResponseWriter {
	for {
		wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter })
		if !ok {
			return w
		}
		w = wrapper.Unwrap()
	}
}

// unwrapping brings out the methods that an outer handler's writer offers only
// through Unwrap. An http.ResponseController would reach them past the hooks.
type unwrapping struct{ http.ResponseWriter }

func (u unwrapping) Unwrap() http.ResponseWriter { return u.ResponseWriter }
func (u unwrapping) Flush()                      { _ = u.FlushError() }
func (u unwrapping) FlushError() error           { return http.NewResponseController(u.ResponseWriter).Flush() }

func (u unwrapping) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(u.ResponseWriter).Hijack()
}
