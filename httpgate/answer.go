package httpgate

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/permitgate/permitgate/internal/clock"
)

// An answer is what a handler did with its ResponseWriter.
type answer struct {
	visit  *visit
	writer http.ResponseWriter // beneath the wrapper
	due    time.Duration       // clock.Never if it cannot be late

	status   int // 0 until the header is final
	written  int64
	late     bool
	hijacked bool

	// begunAfterRevoke is set if the limiter had cancelled the work before the header was final.
	begunAfterRevoke bool
}

func (a *answer) begin(status int) {
	if informational := status < http.StatusOK && status != http.StatusSwitchingProtocols; a.status == 0 && !informational {
		a.status, a.late = status, a.due != clock.Never && clock.Now() > a.due
		a.begunAfterRevoke = a.visit.revoked.Load()
		a.closeIfOverLimit()
	}
}

// closeIfOverLimit does what a MaxBytesReader could not do through the wrapper.
func (a *answer) closeIfOverLimit() {
	if body := a.visit.body; body != nil && body.isOverLimit(a.status) {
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
	a.visit, a.writer, a.due = v, w, clock.Never
	// The answer is due just short of the server's WriteTimeout, whose clock started a
	// little earlier. HTTP/1 then drops it in silence, and HTTP/2 as if the client had left.
	if server := serverOf(v.mark.Context); server != nil && server.WriteTimeout > 0 {
		a.due = clock.After(clock.Now(), server.WriteTimeout-server.WriteTimeout/20-timeQueued(v))
	}
	return a.wrap()
}

// wrote counts the bytes of a write, and passes its results on.
func (a *answer) wrote(n int, err error) (int, error) {
	a.written += int64(n)
	return n, err
}

func (a *answer) readFrom(next func(io.Reader) (int64, error), r io.Reader) (int64, error) {
	revoked, begun := a.visit.revoked.Load(), a.status != 0
	n, err := next(r)
	if n > 0 && !begun { // the server sends no header for an empty reader
		a.begin(http.StatusOK)
		a.begunAfterRevoke = revoked
	}
	a.written += n
	return n, err
}

func (a *answer) hijack(next func() (net.Conn, *bufio.ReadWriter, error)) (net.Conn, *bufio.ReadWriter, error) {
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
