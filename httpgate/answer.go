package httpgate

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/felixge/httpsnoop"
)

// An answer is what a handler did with its ResponseWriter.
type answer struct {
	visit  *visit
	writer http.ResponseWriter // beneath the hooks
	due    time.Time           // zero if it cannot be late

	status   int // 0 until the header is final
	written  int64
	late     bool
	hijacked bool

	// begunAfterRevoke is set if the limiter had cancelled the work before the header was final.
	begunAfterRevoke bool
}

func (a *answer) begin(status int) {
	if informational := status < http.StatusOK && status != http.StatusSwitchingProtocols; a.status == 0 && !informational {
		a.status, a.late = status, !a.due.IsZero() && time.Now().After(a.due)
		a.begunAfterRevoke = a.visit.revoked.Load()
		a.closeIfOverLimit()
	}
}

// closeIfOverLimit does what a MaxBytesReader could not do through the hooks.
func (a *answer) closeIfOverLimit() {
	if a.visit.body.isOverLimit(a.status) {
		closeSlowly(a.writer)
	}
}

// mayBeCut reports whether the answer of a cancelled handler claims a success that
// the cancellation may have cut short. A handler takes an ended context for a client
// that has left, so it may even flush half an answer afterwards.
func (a *answer) mayBeCut() bool {
	switch {
	case a.status < http.StatusOK || a.status >= http.StatusMultipleChoices:
		return false
	case a.begunAfterRevoke:
		return a.visit.heeded.Load()
	default:
		return a.status != http.StatusNoContent && a.writer.Header().Get("Content-Length") != strconv.FormatInt(a.written, 10)
	}
}

// watch returns a writer that can do all that w can, and fills in the answer.
func (a *answer) watch(w http.ResponseWriter, v *visit) http.ResponseWriter {
	a.visit, a.writer = v, w
	// The answer is due just short of the server's WriteTimeout, whose clock started a
	// little earlier. HTTP/1 then drops it in silence, and HTTP/2 as if the client had left.
	if server := serverOf(v); server != nil && server.WriteTimeout > 0 {
		a.due = time.Now().Add(server.WriteTimeout - server.WriteTimeout/20 - timeQueued(v))
	}
	if !isHijacker(w) && isHijacker(innermost(w)) {
		w = unwrapping{w}
	}
	return httpsnoop.Wrap(w, httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(status int) { a.begin(status); next(status) }
		},
		Write: func(next httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(p []byte) (int, error) {
				a.begin(http.StatusOK)
				n, err := next(p)
				a.written += int64(n)
				return n, err
			}
		},
		ReadFrom: func(next httpsnoop.ReadFromFunc) httpsnoop.ReadFromFunc {
			return func(r io.Reader) (int64, error) {
				revoked, begun := v.revoked.Load(), a.status != 0
				n, err := next(r)
				if n > 0 && !begun { // the server sends no header for an empty reader
					a.begin(http.StatusOK)
					a.begunAfterRevoke = revoked
				}
				a.written += n
				return n, err
			}
		},
		Flush: func(next httpsnoop.FlushFunc) httpsnoop.FlushFunc {
			return func() { a.begin(http.StatusOK); next() }
		},
		Hijack: func(next httpsnoop.HijackFunc) httpsnoop.HijackFunc {
			return func() (net.Conn, *bufio.ReadWriter, error) { return a.hijack(next) }
		},
	})
}

func (a *answer) hijack(next httpsnoop.HijackFunc) (net.Conn, *bufio.ReadWriter, error) {
	ahead := a.visit.wait.readAhead()
	if ahead != nil {
		ahead.interrupt(a.writer)
	}
	conn, buffered, err := next()
	if err == nil {
		a.hijacked = true
		if ahead != nil {
			ahead.giveBack(buffered)
		}
	}
	return conn, buffered, err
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
